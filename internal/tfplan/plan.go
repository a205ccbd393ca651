package tfplan

import (
	"maps"
	"slices"

	"terrace/internal/tfplan/tfvalue"
)

// Plan is a parsed saved plan. It may contain secrets. A nil *Plan is an empty plan.
type Plan struct {
	// resources holds the resource changes other than no-ops, sorted by address.
	resources []resourceChange
	drift     []resourceChange
	// relevantPaths maps an address to the attributes that the changes depend on.
	relevantPaths map[string][]tfvalue.Path
	outputs       map[string]PlannedOutput
	variables     map[string]tfvalue.Value
	config        configuration
	// deferredReads and completedReads map the address of a data source to its value, if it is read during the apply or was
	// read during the plan.
	deferredReads, completedReads map[string]tfvalue.Value
	// derivedFragments holds the derived placeholders that occur in the plan.
	derivedFragments fragments
	// sensitiveValues holds all old and new values that the plan marks sensitive.
	sensitiveValues []tfvalue.Value
	// hasPriorResources is true if the refreshed state has a managed resource.
	hasPriorResources bool
}

// resourceChange is one entry of a plan's changes or drift.
type resourceChange struct {
	identity

	resourceType, name, provider string

	action Action
	// createBeforeDestroy and forgetsOld apply to replacements only.
	createBeforeDestroy, forgetsOld bool
	reason                          string
	replacePaths                    []tfvalue.Path
	movedFrom                       string
	// importID is null unless the resource is imported.
	importID      tfvalue.Value
	before, after tfvalue.Value
	// priorIdentity is the provider's resource identity of the object in state, or null.
	priorIdentity tfvalue.Value
}

// identity uniquely identifies an entry within a plan.
type identity struct {
	address, deposed string
	// trigger is the event that triggers an action invocation.
	trigger string
}

func (r resourceChange) isImported() bool { return r.importID.Kind != tfvalue.Null }

func (r resourceChange) isNoOp() bool {
	return r.action == NoOp && !r.isImported() && r.movedFrom == ""
}

// getObjectID returns the id attribute, the best available identifier of the object in the state.
func (r resourceChange) getObjectID() tfvalue.Value { return r.before.Fields["id"] }

// isSameObject reports whether r and other act on one object, by `id` and, if both have one, by resource identity.
func (r resourceChange) isSameObject(other resourceChange) bool {
	hasIdentities := r.priorIdentity.Kind != tfvalue.Null && other.priorIdentity.Kind != tfvalue.Null
	return r.getObjectID().Equal(other.getObjectID()) && (!hasIdentities || r.priorIdentity.Equal(other.priorIdentity))
}

func (p *Plan) getOrEmpty() *Plan {
	if p == nil {
		return &Plan{}
	}
	return p
}

// HasChanges reports whether there is anything to apply, including an output change, import, move or forget.
func (p *Plan) HasChanges() bool {
	return len(p.getOrEmpty().resources) > 0 || len(p.ListChangedOutputs()) > 0
}

// StartsFromEmptyState reports whether the plan has changes, and its refreshed state has no managed resource.
func (p *Plan) StartsFromEmptyState() bool { return p.HasChanges() && !p.hasPriorResources }

// ListSensitiveVariables returns the names of the root module's sensitive variables.
func (p *Plan) ListSensitiveVariables() []string { return p.listVariables(true) }

// ListNonSensitiveVariables returns the names of the root module's other variables, and false if the plan has no
// configuration.
func (p *Plan) ListNonSensitiveVariables() ([]string, bool) {
	return p.listVariables(false), p.getOrEmpty().config.Root != nil
}

func (p *Plan) listVariables(sensitive bool) []string {
	root := p.getOrEmpty().config.Root
	if root == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(root.Variables)), func(name string) bool {
		return root.Variables[name].Sensitive != sensitive
	})
}
