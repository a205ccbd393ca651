package tfplan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terrace/internal/tfplan/tfvalue"
)

// ErrInvalidPlan means that a plan cannot be fully interpreted, and so must not be applied.
var ErrInvalidPlan = errors.New("invalid plan JSON")

type planDocument struct {
	FormatVersion string `json:"format_version"`
	// State is set if `show -json` was run without a plan file.
	State           json.RawMessage   `json:"values"`
	Errored         bool              `json:"errored"`
	DeferredChanges []json.RawMessage `json:"deferred_changes"`
	Variables       map[string]struct {
		Value tfvalue.Value `json:"value"`
	} `json:"variables"`
	Changes            []resourceEntry        `json:"resource_changes"`
	Drift              []resourceEntry        `json:"resource_drift"`
	Invocations        []invocationEntry      `json:"action_invocations"`
	Outputs            map[string]changeEntry `json:"output_changes"`
	RelevantAttributes []struct {
		Resource  string        `json:"resource"`
		Attribute tfvalue.Value `json:"attribute"`
	} `json:"relevant_attributes"`
	PlannedValues struct {
		Outputs Outputs `json:"outputs"`
	} `json:"planned_values"`
	PriorState struct {
		Values struct {
			Outputs Outputs     `json:"outputs"`
			Root    stateModule `json:"root_module"`
		} `json:"values"`
	} `json:"prior_state"`
	Configuration configuration `json:"configuration"`
}

type resourceEntry struct {
	Address         string      `json:"address"`
	PreviousAddress string      `json:"previous_address"`
	Deposed         string      `json:"deposed"`
	Mode            string      `json:"mode"`
	Type            string      `json:"type"`
	Name            string      `json:"name"`
	Provider        string      `json:"provider_name"`
	Reason          string      `json:"action_reason"`
	Change          changeEntry `json:"change"`
}

type changeEntry struct {
	Actions         []string        `json:"actions"`
	Before          tfvalue.Value   `json:"before"`
	After           tfvalue.Value   `json:"after"`
	AfterUnknown    tfvalue.Value   `json:"after_unknown"`
	BeforeSensitive tfvalue.Value   `json:"before_sensitive"`
	AfterSensitive  tfvalue.Value   `json:"after_sensitive"`
	ReplacePaths    []tfvalue.Value `json:"replace_paths"`
	Importing       tfvalue.Value   `json:"importing"`
	BeforeIdentity  tfvalue.Value   `json:"before_identity"`
}

type invocationEntry struct {
	Address   string        `json:"address"`
	Type      string        `json:"type"`
	Name      string        `json:"name"`
	Provider  string        `json:"provider_name"`
	Config    tfvalue.Value `json:"config_values"`
	Unknown   tfvalue.Value `json:"config_unknown"`
	Sensitive tfvalue.Value `json:"config_sensitive"`
	Trigger   tfvalue.Value `json:"lifecycle_action_trigger"`
	// InvokeTrigger names the calling resource of an action that -invoke selected.
	InvokeTrigger tfvalue.Value `json:"invoke_action_trigger"`
}

type stateModule struct {
	Resources []struct {
		Address   string        `json:"address"`
		Mode      string        `json:"mode"`
		Values    tfvalue.Value `json:"values"`
		Sensitive tfvalue.Value `json:"sensitive_values"`
	} `json:"resources"`
	Children []stateModule `json:"child_modules"`
}

// Parse parses the output of `show -json` for a saved plan. Its errors wrap ErrInvalidPlan and contain no values from
// the plan.
func Parse(showJSON []byte) (*Plan, error) {
	var doc planDocument
	showJSON = bytes.TrimPrefix(showJSON, []byte("\ufeff"))
	if err := cmp.Or(json.Unmarshal(showJSON, &doc), checkSections(showJSON)); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalidPlan, err)
	}
	if reason := doc.getInvalidReason(); reason != "" {
		return nil, fmt.Errorf("%w: %s", ErrInvalidPlan, reason)
	}

	plan := &Plan{config: doc.Configuration, relevantPaths: map[string][]tfvalue.Path{}}
	plan.deferredReads, plan.completedReads = map[string]tfvalue.Value{}, map[string]tfvalue.Value{}
	plan.derivedFragments = findDerivedFragments(showJSON)
	var err error
	if plan.resources, err = plan.readResources(doc.Changes); err != nil {
		return nil, err
	}
	if plan.drift, err = plan.readResources(doc.Drift); err != nil {
		return nil, err
	}
	if err := plan.readOutputs(&doc); err != nil {
		return nil, err
	}
	plan.readInvocations(doc.Invocations)
	plan.readVariables(&doc)
	plan.readState(doc.PriorState.Values.Root)
	for _, entry := range doc.RelevantAttributes {
		plan.relevantPaths[entry.Resource] = append(plan.relevantPaths[entry.Resource], readPath(entry.Attribute))
	}
	slices.SortFunc(plan.resources, compareIdentities)
	slices.SortFunc(plan.drift, compareIdentities)
	return plan, nil
}

func compareIdentities(a, b resourceChange) int {
	return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.deposed, b.deposed), cmp.Compare(a.trigger, b.trigger))
}

func (d *planDocument) getInvalidReason() string {
	switch {
	case !strings.HasPrefix(d.FormatVersion, "1."):
		return fmt.Sprintf("unsupported format_version %q (expected 1.x)", d.FormatVersion)
	case d.State != nil:
		return "the document is a state, not a plan"
	case d.Errored:
		return "planning failed, so the plan is incomplete"
	case len(d.DeferredChanges) > 0:
		return "the plan defers changes to a later plan"
	default:
		return ""
	}
}

func (p *Plan) readResources(entries []resourceEntry) ([]resourceChange, error) {
	var resources []resourceChange
	for _, entry := range entries {
		before, after := entry.Change.getValues()
		p.recordSensitive(before, after)
		if entry.Mode == "data" && slices.Contains(entry.Change.Actions, "read") {
			p.deferredReads[entry.Address] = after
		}
		if entry.Mode == "data" || entry.Mode == "ephemeral" {
			continue
		}
		action, isKnown := entry.Change.parseAction()
		if !isKnown {
			return nil, fmt.Errorf("%w: %s.%s has the unknown action %q", ErrInvalidPlan, entry.Type, entry.Name, entry.Change.Actions)
		}
		resource := resourceChange{
			address: entry.Address, deposed: entry.Deposed,
			resourceType: entry.Type, name: entry.Name, provider: entry.Provider,
			action: action, reason: entry.Reason,
			createBeforeDestroy: action == Replace && entry.Change.Actions[0] == "create",
			forgetsOld:          action == Replace && slices.Contains(entry.Change.Actions, "forget"),
			importID:            entry.Change.getImportID(),
			before:              before, after: after, priorIdentity: entry.Change.BeforeIdentity,
		}
		if entry.PreviousAddress != entry.Address {
			resource.movedFrom = entry.PreviousAddress
		}
		for _, steps := range entry.Change.ReplacePaths {
			resource.replacePaths = append(resource.replacePaths, readPath(steps))
		}
		if !resource.isNoOp() {
			resources = append(resources, resource)
		}
	}
	return resources, nil
}

func (c changeEntry) getValues() (tfvalue.Value, tfvalue.Value) {
	return c.Before.WithSensitive(c.BeforeSensitive), c.After.WithUnknown(c.AfterUnknown).WithSensitive(c.AfterSensitive)
}

func (c changeEntry) parseAction() (Action, bool) {
	switch strings.Join(c.Actions, " ") {
	case "no-op":
		return NoOp, true
	case "create":
		return Add, true
	case "update":
		return Change, true
	case "delete":
		return Destroy, true
	case "forget":
		return Forget, true
	case "delete create", "create delete", "forget create", "create forget":
		return Replace, true
	default:
		return "", false
	}
}

// getImportID returns the import ID or, if there is none, the whole import identity.
func (c changeEntry) getImportID() tfvalue.Value {
	if id := c.Importing.Fields["id"]; id.Text != "" {
		return id
	}
	return c.Importing
}

func readPath(steps tfvalue.Value) tfvalue.Path {
	var path tfvalue.Path
	for _, step := range steps.Items {
		index, err := strconv.Atoi(step.Text)
		switch {
		case step.Kind == tfvalue.String:
			path = append(path, tfvalue.KeyStep(step.Text))
		case err == nil:
			path = append(path, tfvalue.IndexStep(index))
		default:
			// A set element has no key or index, so the path ends at the set.
			return path
		}
	}
	return path
}

func (p *Plan) readInvocations(entries []invocationEntry) {
	for _, entry := range entries {
		config := entry.Config.WithUnknown(entry.Unknown).WithSensitive(entry.Sensitive)
		p.recordSensitive(tfvalue.Value{}, config)
		if len(entry.InvokeTrigger.Fields) > 0 {
			entry.Trigger = entry.InvokeTrigger
		}
		p.resources = append(p.resources, resourceChange{
			address: entry.Address, trigger: string(entry.Trigger.JSON()),
			resourceType: entry.Type, name: entry.Name, provider: entry.Provider,
			action: Invoke, after: config,
		})
	}
}

func (p *Plan) readOutputs(doc *planDocument) error {
	p.outputs = map[string]PlannedOutput{}
	// A targeted plan lists no change for the outputs that it does not affect.
	for name, output := range doc.PriorState.Values.Outputs {
		value := output.ParseValue()
		p.outputs[name] = PlannedOutput{Action: NoOp, Before: value, After: value, Type: output.Type}
		p.recordSensitive(value, value)
	}
	for name, entry := range doc.Outputs {
		action, isKnown := entry.parseAction()
		if !isKnown {
			return fmt.Errorf("%w: output %s has the unknown action %q", ErrInvalidPlan, name, entry.Actions)
		}
		output := PlannedOutput{Action: action, Type: doc.PlannedValues.Outputs[name].Type}
		output.Before, output.After = entry.getValues()
		output.Before.Sensitive = output.Before.HasSensitive()
		output.After.Sensitive = output.After.HasSensitive() || doc.PlannedValues.Outputs[name].Sensitive
		if output.Type == nil {
			output.Type = doc.PriorState.Values.Outputs[name].Type
		}
		p.outputs[name] = output
		p.recordSensitive(output.Before, output.After)
	}
	return nil
}

func (p *Plan) readVariables(doc *planDocument) {
	p.variables = map[string]tfvalue.Value{}
	for name, variable := range doc.Variables {
		p.variables[name] = variable.Value
	}
	for _, name := range p.ListSensitiveVariables() {
		p.sensitiveValues = append(p.sensitiveValues, p.variables[name], p.config.Root.Variables[name].Default)
	}
}

// readState collects the values of data sources, which appear only in the prior state.
func (p *Plan) readState(module stateModule) {
	for _, resource := range module.Resources {
		if resource.Mode == "data" {
			p.completedReads[resource.Address] = resource.Values.WithSensitive(resource.Sensitive)
		}
		p.hasPriorResources = p.hasPriorResources || resource.Mode == "managed"
		p.recordSensitive(resource.Values.WithSensitive(resource.Sensitive), tfvalue.Value{})
	}
	for _, child := range module.Children {
		p.readState(child)
	}
}

// recordSensitive records both values at each path where either is sensitive: a value that becomes sensitive was
// already a secret.
func (p *Plan) recordSensitive(before, after tfvalue.Value) {
	switch {
	case before.Sensitive || after.Sensitive:
		p.sensitiveValues = append(p.sensitiveValues, before, after)
	case before.HasSensitive() || after.HasSensitive():
		for _, step := range tfvalue.ListSteps(before, after) {
			p.recordSensitive(before.Child(step), after.Child(step))
		}
	}
}
