package module

import (
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"terrace/internal/unit"
	"terrace/planner/internal/expr"
)

// StateRef identifies a state as far as its backend settings are known. Either field may be empty.
type StateRef struct {
	Location unit.StateLocation
	// Key is the result of [unit.Backend.ComputeKey].
	Key unit.StateLocation
}

// MayEqual reports whether r and other have the same location, or the same key with an unknown location.
func (r StateRef) MayEqual(other StateRef) bool {
	if r.Location != "" && other.Location != "" {
		return r.Location == other.Location
	}
	return r.Key != "" && r.Key == other.Key
}

// ResolveState returns the state that b selects with workspace and the variables in environment.
func (b *Backend) ResolveState(workspace string, environment map[string]cty.Value) StateRef {
	if b == nil {
		return StateRef{}
	}
	backend := unit.Backend{Type: b.Type, Settings: flattenSettings(b.Config), Env: flattenSettings(environment), Workspace: workspace}
	return StateRef{Location: backend.ComputeLocation(), Key: backend.ComputeKey()}
}

func flattenSettings(config map[string]cty.Value) map[string]string {
	settings := map[string]string{}
	for name, value := range config {
		settings[name] = FormatSetting(value)
		for childName, child := range expr.IterateFields(value) {
			settings[name+"."+childName] = FormatSetting(child)
		}
		// In a backend block, the settings of the workspaces block are at the top level.
		if name == "name" || name == "prefix" {
			settings["workspaces."+name] = settings[name]
		}
	}
	return settings
}

// FormatSetting returns value as a setting of [unit.Backend].
func FormatSetting(value cty.Value) string {
	if !value.IsKnown() {
		return unit.UnknownSetting
	}
	text, _ := expr.AsString(value)
	return text
}

// visitRemoteState records the states that block, a terraform_remote_state data source, reads.
func (in *instance) visitRemoteState(block *hclsyntax.Block) {
	evalAttribute := func(name string) cty.Value {
		if attribute := block.Body.Attributes[name]; attribute != nil {
			return in.evalExpression(attribute.Expr)
		}
		return cty.NullVal(cty.DynamicPseudoType)
	}
	in.iterateLoops(collectLoops(block, nil), func() {
		config, _ := expr.GetFields(evalAttribute("config"))
		backend := Backend{Type: FormatSetting(evalAttribute("backend")), Config: config}
		in.info.RemoteStates = append(in.info.RemoteStates, backend.ResolveState(FormatSetting(evalAttribute("workspace")), nil))
	})
}
