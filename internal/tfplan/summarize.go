package tfplan

import (
	"slices"

	"terrace/internal/tfplan/tfvalue"
)

// Summarize returns the displayable, redacted form of the plan.
func (p *Plan) Summarize(options SummaryOptions) Summary {
	p = p.getOrEmpty()
	s := &summarizer{
		plan:           p,
		key:            options.Key,
		redactor:       newRedactor(options.RedactAll, options.Secrets, p),
		fragments:      append(newUnresolvedFragments(options.Placeholders), p.derivedFragments...),
		remainingBytes: maxSummaryBytes,

		hidePaths: options.HidePaths,
	}
	s.publicTexts = map[string]bool{}
	for _, text := range options.PublicTexts {
		s.publicTexts[text] = true
	}
	summary := Summary{Redacted: options.RedactAll}
	for _, name := range p.ListChangedOutputs() {
		summary.Counts.Outputs++
		summary.Outputs = append(summary.Outputs, s.summarizeOutput(name))
	}
	for _, resource := range p.resources {
		summary.Counts.countResource(resource)
		summary.Resources = append(summary.Resources, s.summarizeResource(resource))
	}
	s.fragments = nil // Drift has already happened, so it contains no placeholders.
	summary.Drift = s.summarizeDrift(options.IncludeRevertedDrift)
	return summary
}

func (c *Counts) countResource(resource resourceChange) {
	switch resource.action {
	case Add:
		c.Add++
	case Change:
		c.Change++
	case Replace:
		c.Replace++
	case Destroy:
		c.Destroy++
	case Forget:
		c.Forget++
	case Invoke:
		c.Invoke++
	case NoOp:
	}
	if resource.isImported() {
		c.Import++
	}
	if resource.movedFrom != "" {
		c.Move++
	}
}

type summarizer struct {
	plan        *Plan
	key         HashKey
	redactor    redactor
	fragments   fragments
	publicTexts map[string]bool
	// remainingBytes is the remaining size budget for attributes.
	remainingBytes int

	hidePaths func(string) string
}

func (s *summarizer) hashTexts(texts ...string) ValueHash {
	if len(s.key) == 0 || len(texts) == 0 {
		return ""
	}
	return ValueHash(s.key.computeHMAC("unshown", texts...))
}

func (s *summarizer) summarizeResource(r resourceChange) Resource {
	list := &attributeList{summarizer: s, replacePaths: r.replacePaths}
	summary := Resource{
		Address: list.formatAddress(r.address), MovedFrom: list.formatAddress(r.movedFrom),
		Type: r.resourceType, Deposed: r.deposed,
		Action: r.action, CreateBeforeDestroy: r.createBeforeDestroy, Reason: r.describeReason(), Imported: r.isImported(),
	}
	if r.action == Add {
		summary.Address = rewriteInstanceKeys(summary.Address, s.fragments.filterSynthetic().labelText)
	}
	if r.isImported() {
		_, summary.ImportID = s.formatValues(s.fragments.filterSynthetic(), tfvalue.Value{}, r.importID)
	}
	for _, path := range r.replacePaths {
		summary.ForcedBy = append(summary.ForcedBy, s.redactor.redactPath(s.trimRedactedPath(r, path)))
	}
	slices.Sort(summary.ForcedBy)
	summary.ForcedBy = slices.Compact(summary.ForcedBy)

	if r.action != Forget && r.action != NoOp {
		expr := s.plan.config.findResourceExpression(r)
		for _, step := range tfvalue.ListSteps(r.before, r.after) {
			before, after := r.before.Child(step), r.after.Child(step)
			before.Sensitive, after.Sensitive = before.Sensitive || r.before.Sensitive, after.Sensitive || r.after.Sensitive
			list.candidates = s.fragments.findCandidates(s.plan, expr.findAttribute(step.Key), after)
			list.possibleCandidates = s.fragments.findPossibleCandidates(expr.findAttribute(step.Key))
			list.addChange(tfvalue.Path{step}, before, after)
		}
	}
	summary.Attributes, summary.OmittedCount, summary.Hash = list.attributes, list.omittedCount, s.hashTexts(list.hiddenTexts...)
	return summary
}

// trimRedactedPath truncates path at the first redacted value.
func (s *summarizer) trimRedactedPath(r resourceChange, path tfvalue.Path) tfvalue.Path {
	before, after := r.before, r.after
	for i, step := range path {
		before, after = before.Child(step), after.Child(step)
		if s.redactor.mustRedact(before) || s.redactor.mustRedact(after) {
			return path[:i+1]
		}
	}
	return path
}

func (s *summarizer) summarizeOutput(name string) OutputChange {
	output := s.plan.outputs[name]
	list := &attributeList{summarizer: s, candidates: s.fragments.findCandidates(s.plan, s.plan.config.findOutput(name), output.After)}
	list.possibleCandidates = s.fragments.findPossibleCandidates(s.plan.config.findOutput(name))
	list.addChange(tfvalue.Path{tfvalue.KeyStep(name)}, output.Before, output.After)
	return OutputChange{name, output.Action, list.attributes, list.omittedCount, s.hashTexts(list.hiddenTexts...)}
}

func (r resourceChange) describeReason() string {
	if r.forgetsOld {
		return "the old object is forgotten, not destroyed"
	}
	switch r.reason {
	case "replace_because_tainted":
		return "it is tainted"
	case "replace_by_request":
		return "-replace requests it"
	case "replace_by_triggers":
		return "replace_triggered_by fired"
	case "delete_because_no_resource_config":
		return "it is not in the configuration"
	case "delete_because_no_module":
		return "its module is not in the configuration"
	case "delete_because_wrong_repetition":
		return "its use of count or for_each changed"
	case "delete_because_count_index":
		return "its index is out of range for count"
	case "delete_because_each_key":
		return "its key is no longer in for_each"
	case "delete_because_no_move_target":
		return "it is moved to an address that is not in the configuration"
	default:
		return ""
	}
}
