package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path"
)

// stateFile is the part of a state that Terrace reads. An encrypted state has only Lineage, Serial and EncryptedData.
type stateFile struct {
	Lineage       string          `json:"lineage"`
	Serial        int64           `json:"serial"`
	EncryptedData json.RawMessage `json:"encrypted_data"`
	Outputs       map[string]any  `json:"outputs"`
	Resources     []stateResource `json:"resources"`
	CheckResults  []checkResult   `json:"check_results"`
}

type stateResource struct {
	Module    string `json:"module"`
	Mode      string `json:"mode"`
	Type      string `json:"type"`
	Name      string `json:"name"`
	Instances []struct {
		IndexKey   json.RawMessage `json:"index_key"`
		Deposed    string          `json:"deposed"`
		Status     string          `json:"status"`
		Attributes any             `json:"attributes"`
	} `json:"instances"`
}

// parseStateFile reports false unless content is exactly one state. The backend record has a lineage too, but no resources.
func parseStateFile(content []byte) (state stateFile, isState bool) {
	err := json.Unmarshal(content, &state)
	return state, err == nil && state.Lineage != "" && (state.Resources != nil || state.EncryptedData != nil)
}

// indexObjects returns the comparable content of each managed resource instance and each output, by address.
func (s stateFile) indexObjects() map[string]any {
	objects := map[string]any{}
	for name, output := range s.Outputs {
		objects["output."+name] = output
	}
	for _, resource := range s.Resources {
		if resource.Mode != "managed" {
			continue
		}
		for _, instance := range resource.Instances {
			address := resource.Type + "." + resource.Name
			if resource.Module != "" {
				address = resource.Module + "." + address
			}
			if instance.IndexKey != nil {
				address += "[" + string(instance.IndexKey) + "]"
			}
			if instance.Deposed != "" {
				address += " (deposed object " + instance.Deposed + ")"
			}
			objects[address] = []any{instance.Status, instance.Attributes}
		}
	}
	return objects
}

// pullState returns the backend's state, decrypted. Its lineage is empty if the backend has none.
func (t tool) pullState(ctx context.Context) (state stateFile, content []byte, err error) {
	stdout := &dataBuffer{limit: maxDataBytes}
	if err := t.runQuery(ctx, stdout, []string{"state", "pull"}); err != nil || len(bytes.TrimSpace(stdout.data)) == 0 {
		return state, nil, err
	}
	// Warnings may precede or follow the JSON object.
	start := max(0, bytes.Index(append([]byte("\n"), stdout.data...), []byte("\n{")))
	decoder := json.NewDecoder(bytes.NewReader(stdout.data[start:]))
	if decoder.Decode(&state) != nil {
		return state, nil, &Failure{Summary: fmt.Sprintf("`state pull` did not print a state of at most %d MiB.", maxDataBytes>>20)}
	}
	return state, stdout.data[start : start+int(decoder.InputOffset())], nil
}

// decryptState returns the plaintext of an encrypted state, which `state push` requires. It reads the state through a
// temporary local backend, since only a backend uses the module's encryption settings.
func (t tool) decryptState(ctx context.Context, encrypted []byte) (stateFile, []byte, error) {
	const overrideFile, stateDir = "zzz_terrace_override.tf.json", ".terrace-recovery"
	const override = `{"terraform": {"backend": {"local": {"path": "` + stateDir + `/default/terraform.tfstate", "workspace_dir": "` +
		stateDir + `"}}}}`
	recordPath, _ := t.run.toRepoPath(path.Join(t.dataDir(), backendRecordFile))
	record := t.run.readFilePrefix(recordPath)
	workspaceDir := path.Join(stateDir, t.readWorkspace())
	if err := t.run.root.MkdirAll(t.getRepoPath(workspaceDir), 0o700); err != nil {
		return stateFile{}, nil, err
	}
	for name, content := range map[string][]byte{overrideFile: []byte(override), path.Join(workspaceDir, "terraform.tfstate"): encrypted} {
		if err := t.writeFile(name, content); err != nil {
			return stateFile{}, nil, err
		}
	}
	if err := t.withoutCLIArgs().runInit(ctx, t.appendVariableArgs([]string{"init", "-reconfigure", "-get=false"})); err != nil {
		return stateFile{}, nil, err
	}
	state, plaintext, err := t.pullState(ctx)
	if err == nil {
		err = t.run.root.Remove(t.getRepoPath(overrideFile))
	}
	if err == nil {
		err = t.run.root.WriteFile(recordPath, record, 0o600)
	}
	return state, plaintext, err
}
