package runner

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"terrace/internal/taint"
	"terrace/runner/internal/cliflags"
	"terrace/runner/internal/shim"
)

// SecretReport describes the routes of secrets into a plan that only its run can see.
type SecretReport struct {
	// Inputs names the variables that a secret TF_VAR_ variable of the server or of the unit's credentials sets.
	Inputs []string `json:"inputs,omitempty"`
	// OutsideInputs is true if a secret arrives unmarked by another route.
	OutsideInputs bool `json:"outsideInputs,omitempty"`
}

// maskEnvironment masks the secrets in the environment of the unit's processes, and reports their routes.
func (r *run) maskEnvironment() {
	flow, report := r.spec.Unit.Secrets, &r.result.Secrets
	r.masker.hasConfigSecrets.Store(flow.IsRead)
	for _, name := range flow.Env {
		r.masker.addSecretDocument(r.access.env[name])
	}
	for _, name := range flow.UnsetEnv {
		if value := r.access.env[name]; taint.IsSecretEnv(name, value) {
			r.masker.addSecretDocument(value)
			r.masker.hasConfigSecrets.Store(true)
			report.OutsideInputs = true
		}
	}
	if report.OutsideInputs {
		r.server.BufferLog()
	}
}

// inspectGeneratedConfig reports a secret source in the file of a stack's unit that the planner could not read.
func (r *run) inspectGeneratedConfig() {
	if r.spec.Unit.Stack == "" || !r.spec.Unit.HasUnreadFiles {
		return
	}
	if taint.CallsSecretSource(r.readCodeFile(filepath.Join(r.unitDir(), "terragrunt.hcl")), r.access.env) {
		r.result.Secrets.OutsideInputs = true
		r.server.BufferLog()
	}
}

// reportSecretVariables reports the root module's variables that the server's environment or the unit's credentials set
// to a secret, and masks their values.
func (t tool) reportSecretVariables() {
	r := t.run
	for _, pair := range r.access.env.toPairs() {
		key, value, _ := strings.Cut(pair, "=")
		name, isVariable := strings.CutPrefix(key, "TF_VAR_")
		if isVariable && taint.IsSecretVariable(name, value) && t.mayDeclareVariable(name) {
			r.masker.addSecretDocument(value)
			r.result.Secrets.Inputs = append(r.result.Secrets.Inputs, name)
			r.server.BufferLog()
		}
	}
}

func (t tool) mayDeclareVariable(name string) bool {
	return slices.ContainsFunc(t.listCodeFiles(), func(file string) bool {
		return filepath.Dir(file) == t.dir && bytes.Contains(t.run.readCodeFile(file), []byte(name))
	})
}

// maskSettings masks the secret provider and backend settings in the arguments of call and in its generated files.
func (r *run) maskSettings(call shim.Call) {
	flow := r.spec.Unit.Secrets
	for _, name := range flow.Settings {
		for _, flag := range cliflags.Select(call.Args, "backend-config") {
			if value, ok := strings.CutPrefix(flag, "-backend-config="+name+"="); ok {
				r.masker.addSecretDocument(value)
			}
		}
	}
	for _, file := range flow.Files {
		path, _ := r.toRepoPath(filepath.Join(call.Dir, file))
		code := string(r.readFilePrefix(path))
		for _, name := range flow.Settings {
			for _, secret := range findSettingValues(code, name) {
				r.masker.addSecretDocument(secret)
			}
		}
	}
}

// findSettingValues returns the values that code assigns to the attribute name. If one is not a single valid string, as
// when a secret contains a quote or a newline, it returns the rest of code, any line of which an error may quote.
func findSettingValues(code, name string) []string {
	var values []string
	pattern := regexp.MustCompile(`(?m)(?:^|[\s{,])"?` + regexp.QuoteMeta(name) + `"?[ \t]*[=:][ \t]*(.*?)[ \t,}\r]*$`)
	for _, match := range pattern.FindAllStringSubmatchIndex(code, -1) {
		literal := code[match[2]:match[3]]
		value, err := strconv.Unquote(literal)
		if err != nil {
			quotedPrefix, _ := strconv.QuotedPrefix(literal)
			value, _ = strconv.Unquote(quotedPrefix)
			return append(values, value, code[match[2]:])
		}
		values = append(values, literal[1:len(literal)-1], templateUnescaper.Replace(value))
	}
	return values
}

// removeQuotedValues returns Terragrunt's error message without the parts that may quote a value. Of a diagnostic, it
// keeps the summary, the location and the source lines, which are the repository's code.
func removeQuotedValues(message string) string {
	var builder strings.Builder
	isDiagnostic := blockPattern().MatchString(message)
	for line := range strings.Lines(message) {
		location := linePattern().FindStringSubmatchIndex(line)
		switch {
		case location != nil:
			builder.WriteString(line[:location[1]] + "\n")
		case isDiagnostic && diagnosticLinePattern().MatchString(line):
			builder.WriteString(line)
		case !isDiagnostic && (builder.Len() == 0 || strings.HasPrefix(line, "* ")):
			builder.WriteString(valuePattern().ReplaceAllString(strings.TrimSuffix(line, "\n"), "") + "\n")
		}
	}
	if strings.Join(strings.Fields(builder.String()), "") != strings.Join(strings.Fields(message), "") {
		builder.WriteString("[details are redacted, since they may quote a secret]\n")
	}
	return builder.String()
}
