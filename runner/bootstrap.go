package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"terrace/internal/unit"
	"terrace/runner/bundle"
)

const renderedConfigFile = ".terrace-rendered.json"

// remoteState is a unit's remote_state block as evaluated by Terragrunt.
type remoteState struct {
	Backend     string         `json:"backend"`
	Config      map[string]any `json:"config"`
	DisableInit bool           `json:"disable_init"`
}

// backendSettings are the remote_state settings that a bootstrap preview lists, in order.
// All other settings are omitted because they can contain credentials.
var backendSettings = []struct{ key, label string }{
	{"resource_group_name", "Resource group"},
	{"storage_account_name", "Storage account"},
	{"container_name", "State container"},
	{"bucket", "State bucket"},
	{"dynamodb_table", "Lock table"},
	{"lock_table", "Lock table"},
	{"accesslogging_bucket_name", "Access log bucket"},
	{"project", "Project"},
	{"region", "Region"},
	{"location", "Location"},
}

// bootstrapBackend makes Terragrunt create the unit's state backend. A PlanRun only describes the backend.
func (r *run) bootstrapBackend(ctx context.Context) error {
	if r.spec.Unit.Kind == unit.RootModule {
		return &Failure{Summary: "Only Terragrunt can create a state backend, and this unit is a root module without Terragrunt."}
	}
	output := &excerptBuffer{limit: maxExcerptBytes}
	err := r.withCheckout(ctx, func(ctx context.Context) error {
		if err := r.runHooks(ctx, r.spec.BeforeHooks); err != nil {
			return err
		}
		// This also requests the upstreams' outputs, which the server must have verified before BeginApply.
		state, err := r.renderRemoteState(ctx)
		if err != nil {
			return err
		}
		if r.spec.Kind == PlanRun {
			output.add(r.masker.sanitize(state.formatPreview()))
			return nil
		}
		r.log.tee = output
		if err := r.beginApply(ctx); err != nil {
			return err
		}
		return r.runTask(ctx, task{args: []string{"init"}, allowBootstrap: true})
	})
	r.result.Text = strings.Trim(output.String(), "\n")
	return err
}

// renderRemoteState makes Terragrunt evaluate the unit's remote_state block. Static evaluation
// is insufficient because bucket names often call functions such as get_aws_account_id.
func (r *run) renderRemoteState(ctx context.Context) (_ *remoteState, err error) {
	path := filepath.Join(r.unitDir(), renderedConfigFile)
	name, _ := r.toRepoPath(path)
	if err := r.root.RemoveAll(name); err != nil { // A committed file must not be read as the result.
		return nil, err
	}
	defer func() { err = errors.Join(err, r.root.RemoveAll(name)) }()

	args := []string{"render", "--json", "--write", "--out", path}
	if r.tools.Terragrunt.IsLegacy {
		args = []string{"render-json", "--terragrunt-json-out", path}
	}
	if err := r.runTask(ctx, task{args: args}); err != nil {
		return nil, err
	}
	file, err := bundle.OpenRegular(r.root, name)
	if err != nil {
		return nil, &Failure{Summary: "Terragrunt did not render the unit's configuration. Check for `skip` or `exclude`."}
	}
	defer file.Close()
	var config struct {
		RemoteState *remoteState `json:"remote_state"`
	}
	switch err := json.NewDecoder(io.LimitReader(file, maxDataBytes)).Decode(&config); {
	case err != nil:
		return nil, &Failure{Summary: "The configuration that Terragrunt rendered is not valid JSON.", Detail: r.masker.sanitize(err.Error())}
	case config.RemoteState == nil:
		return nil, &Failure{Summary: "The unit has no `remote_state` block, so Terragrunt cannot create its backend. Create it manually."}
	case config.RemoteState.DisableInit:
		return nil, &Failure{Summary: "The unit's `remote_state` block sets `disable_init`, so Terragrunt does not create its backend."}
	}
	return config.RemoteState, nil
}

func (s *remoteState) formatPreview() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Terragrunt would create this %s backend, or update it if it exists.\n", s.Backend)
	for _, setting := range backendSettings {
		if value, _ := s.Config[setting.key].(string); value != "" {
			fmt.Fprintf(&text, "  %s: %s\n", setting.label, value)
		}
	}
	return text.String()
}
