package runner

import (
	"context"
	"fmt"
	"os"
	"strings"
)

const shell = "/bin/sh"

func (r *run) planJSONFile() string { return r.runPath("plan", "plan.json") }

// runHooks runs hooks in order and stops at the first failure, whose output is also recorded.
func (r *run) runHooks(ctx context.Context, hooks []Hook) error {
	env := r.access.env.merge(environment{
		"TERRACE_UNIT": string(r.spec.Unit.Dir()), "TERRACE_COMMIT": string(r.spec.Commit), "TERRACE_REPO_ROOT": r.checkout.Root,
	})
	if _, err := os.Stat(r.planJSONFile()); err == nil {
		env["TERRACE_PLAN_JSON"] = r.planJSONFile()
	}
	for _, hook := range hooks {
		output, err := r.runShell(ctx, fmt.Sprintf("The hook %q", hook.Name), process{
			args: []string{"sh", "-c", "exec 2>&1\n" + hook.Command}, dir: r.unitDir(), access: r.access.withEnv(env),
		})
		r.hooks = append(r.hooks, HookOutput{Name: hook.Name, Output: output})
		if err != nil {
			return err
		}
	}
	return nil
}

// runShell runs p with /bin/sh and returns its masked output. description is the subject of the failure summary.
func (r *run) runShell(ctx context.Context, description string, p process) (string, error) {
	outputBuffer := &excerptBuffer{limit: maxExcerptBytes}
	p.path, p.stdout, p.stderr = shell, r.log.newWriter(outputBuffer.add), r.log.newWriter(outputBuffer.add)
	code, err := r.exec(ctx, p)
	output := strings.TrimRight(r.masker.sanitize(outputBuffer.String()), "\n")
	if err == nil && code != 0 {
		err = &Failure{Summary: fmt.Sprintf("%s exited with code %d.", description, code), Detail: takeLastLines(output)}
	}
	return output, err
}

// fetchSubmodules runs inside the sandbox, because submodule URLs come from the repository. Without it their files
// would be silently missing from the plan.
func (r *run) fetchSubmodules(ctx context.Context) error {
	if _, err := r.root.Lstat(".gitmodules"); err != nil {
		return nil //nolint:nilerr // The commit has no submodules.
	}
	listing, err := r.source.Run(ctx, "ls-tree", "-r", "-d", "-z", "--full-tree", string(r.spec.Commit))
	if err != nil {
		return err
	}
	var gitlinks strings.Builder
	for entry := range strings.SplitSeq(listing, "\x00") {
		if strings.HasPrefix(entry, "160000 ") {
			gitlinks.WriteString(entry + "\x00")
		}
	}
	if gitlinks.Len() == 0 {
		return nil
	}
	if err := r.root.WriteFile(".git/submodules", []byte(gitlinks.String()), 0o600); err != nil {
		return err
	}
	const fetchScript = "git update-index -z --index-info <.git/submodules && git submodule --quiet update --init --recursive"
	_, err = r.runShell(ctx, "Fetching the submodules", process{
		args: []string{"sh", "-c", fetchScript}, dir: r.checkout.Root, access: r.access,
	})
	return err
}
