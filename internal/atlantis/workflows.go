package atlantis

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// step is a workflow step, normalized from any of its YAML forms.
type step struct {
	name string
	// args holds the step's extra arguments, its command, or the name of its variable.
	args []string
}

func newStep(value any) step {
	mapping, _ := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(mapping)) {
		argument := mapping[name]
		if fields, ok := argument.(map[string]any); ok {
			argument = findFirstValue(fields, "extra_args", "name", "command")
		}
		switch argument := argument.(type) {
		case string:
			return step{name, strings.Fields(argument)}
		case []any:
			args := make([]string, len(argument))
			for i, arg := range argument {
				args[i] = fmt.Sprint(arg)
			}
			return step{name, args}
		default:
			return step{name: name}
		}
	}
	return step{name: fmt.Sprint(value)}
}

// getProgram returns the program that a run step starts (terragrunt, terraform or tofu), without a version suffix as in
// terraform1.5.7.
func (s step) getProgram() string {
	if s.name != "run" {
		return ""
	}
	for _, arg := range s.args {
		for _, tool := range []string{"terragrunt", "terraform", "tofu"} {
			if rest, ok := strings.CutPrefix(path.Base(arg), tool); ok && (rest == "" || strings.ContainsAny(rest[:1], "$0123456789")) {
				return tool
			}
		}
	}
	return ""
}

// splitVarFiles separates the values of -var-file flags from the other arguments.
func (s step) splitVarFiles() (varFiles, rest []string) {
	for i := 0; i < len(s.args); i++ {
		flag, value, hasValue := strings.Cut(s.args[i], "=")
		switch {
		case flag != "-var-file" && flag != "--var-file":
			rest = append(rest, s.args[i])
		case hasValue:
			varFiles = append(varFiles, strings.Trim(value, `"'`))
		case i+1 < len(s.args):
			i++
			varFiles = append(varFiles, strings.Trim(s.args[i], `"'`))
		}
	}
	return varFiles, rest
}

func (w workflow) parseSteps(command string) []step {
	var steps []step
	for _, value := range w[command].Steps {
		steps = append(steps, newStep(value))
	}
	return steps
}

func (m *migration) getPlanSteps(p project) []step {
	if steps := m.workflows[cmp.Or(p.Workflow, m.defaultWorkflow)].parseSteps("plan"); steps != nil {
		return steps
	}
	return []step{{name: "plan"}}
}

func (m *migration) findVarFiles(p project, workspace string) []string {
	var files, implicitFiles []string
	variables := strings.NewReplacer("${WORKSPACE}", workspace, "$WORKSPACE", workspace, "${PROJECT_NAME}", p.Name, "$PROJECT_NAME", p.Name)
	for _, s := range m.getPlanSteps(p) {
		// Atlantis's built-in plan step implicitly passes this file last.
		if file := path.Join(string(p.getDir()), "env", workspace+".tfvars"); s.name == "plan" && m.hasPath(file) {
			implicitFiles = []string{file}
		}
		stepFiles, _ := s.splitVarFiles()
		for _, file := range stepFiles {
			switch fullPath := path.Join(string(p.getDir()), variables.Replace(file)); {
			case s.name != "plan" && s.getProgram() == "", slices.Contains(files, fullPath):
			case path.IsAbs(file) || strings.ContainsAny(fullPath, "$`*") || !fs.ValidPath(fullPath):
				m.addTodo("-var-file "+file, p.getLabel(), "Not migrated: it is not a static path in the repository. Add the file to var_files.")
			default:
				files = append(files, fullPath)
			}
		}
	}
	return slices.Compact(append(files, implicitFiles...))
}

func (m *migration) reportWorkflows() {
	for _, name := range slices.Sorted(maps.Keys(m.workflows)) {
		for _, command := range slices.Sorted(maps.Keys(m.workflows[name])) {
			for _, s := range m.workflows[name].parseSteps(command) {
				m.reportStep(s, "workflow "+name)
			}
		}
	}
}

// reportStep adds a note for s. The note never contains a variable's value, which may be a secret.
func (m *migration) reportStep(s step, location string) {
	varFiles, rest := s.splitVarFiles()
	switch {
	case s.name == "env" && len(s.args) == 1 && isManagedVariable(s.args[0]):
		m.addInfo("env "+s.args[0], location, "Terrace sets this itself.")
	case s.name == "env":
		m.addTodo("env "+strings.Join(s.args, " "), location, "Set it in the server's environment, or under credentials in the rules file.")
	case s.name == "multienv":
		m.addTodo(s.name, location, "Make it a command under credentials in the rules file. It must print NAME=value lines.")
	case s.getProgram() != "" && !slices.ContainsFunc(rest, isCustomArg) && (varFiles == nil || s.getProgram() != "terragrunt"):
		m.addInfo("steps that run "+s.getProgram(), location, "Terrace runs it itself.")
	case s.getProgram() != "":
		m.addTodo(s.formatSummary(), location, "Terrace runs this program itself. Move the step's other effects to the unit's files or a hook.")
	case s.name == "run":
		m.addTodo(s.formatSummary(), location, "Make it a hook. Hooks run for every unit, and find the plan's JSON at $TERRACE_PLAN_JSON.")
	case s.name == "policy_check" && len(rest) > 0:
		m.addTodo("extra_args of "+s.name, location, "Not migrated. List each Rego directory under policies. Every package in it is checked.")
	case slices.ContainsFunc(rest, isCustomArg):
		m.addTodo("extra_args of "+s.name, location, "Only -var-file is migrated. Move the rest, such as -backend-config, into the unit's files.")
	}
}

// formatSummary returns the command up to the first equals sign, because the value after it may be a secret.
func (s step) formatSummary() string {
	const maxLength = 60
	command, _, truncated := strings.Cut(strings.Join(s.args, " "), "=")
	if truncated || len(command) > maxLength {
		return fmt.Sprintf("run: %.*s…", maxLength, command)
	}
	return "run: " + command
}

// isCustomArg reports whether arg has an effect that Terrace's own invocation does not have.
func isCustomArg(arg string) bool {
	flag, _, isAssignment := strings.Cut(arg, "=")
	if !strings.HasPrefix(flag, "-") {
		return isAssignment && !isManagedVariable(flag) || strings.ContainsAny(arg, ";&|") || arg == "fmt" || arg == "destroy"
	}
	return !slices.Contains([]string{
		"input", "out", "no-color", "json", "lock", "lock-timeout", "auto-approve", "reconfigure", "compact-warnings",
		"non-interactive", "terragrunt-non-interactive", "terragrunt-no-color", "log-level", "terragrunt-log-level",
	}, strings.TrimLeft(flag, "-"))
}

func isManagedVariable(name string) bool {
	return slices.Contains([]string{"TERRAGRUNT_TFPATH", "TG_TF_PATH", "TF_IN_AUTOMATION"}, name)
}
