package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// completionScripts maps a shell to its script. Each script gets its candidates from the binary, so it never becomes
// stale, and falls back to file names.
var completionScripts = map[string]string{
	"bash": `_terrace() {
	local IFS=$'\n'
	COMPREPLY=($("$1" completion bash --next -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _terrace terrace`,
	"zsh": `_terrace() {
	local -a found=(${(f)"$(terrace completion zsh --next -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	compadd -a found || _files
}
compdef _terrace terrace`,
	"fish": `function __terrace_next
	set -l typing (commandline -ct)
	terrace completion fish --next -- (commandline -opc)[2..] "$typing" 2>/dev/null
end
complete -c terrace -n 'count (__terrace_next) >/dev/null' -f -a '(__terrace_next)'`,
}

type completionCommand struct {
	Shell string   `arg:"" enum:"bash,zsh,fish" help:"One of bash, zsh and fish."`
	Next  bool     `hidden:""`
	Args  []string `arg:"" name:"words" optional:"" hidden:"" help:"Used by the completion script."`
}

// Run prints the script for Shell or, with --next, the completions of the last argument.
func (c completionCommand) Run(cli *kong.Context) error {
	lines := []string{completionScripts[c.Shell]}
	if c.Next {
		lines = listCompletions(cli.Model.Node, c.Args)
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(cli.Stdout, line); err != nil {
			return err
		}
	}
	return nil
}

func listCompletions(command *kong.Node, args []string) []string {
	if len(args) == 0 {
		return nil
	}
	previousArgs, prefix := args[:len(args)-1], args[len(args)-1]
	for _, arg := range previousArgs {
		if i := slices.IndexFunc(command.Children, func(child *kong.Node) bool { return child.Name == arg }); i >= 0 {
			command = command.Children[i]
		}
	}
	return slices.DeleteFunc(listCandidates(command, prefix), func(candidate string) bool {
		return candidate == "" || !strings.HasPrefix(candidate, prefix)
	})
}

func listCandidates(command *kong.Node, prefix string) []string {
	var candidates []string
	if strings.HasPrefix(prefix, "-") {
		for _, flag := range slices.Concat(command.AllFlags(true)...) {
			candidates = append(candidates, "--"+flag.Name)
		}
		return candidates
	}
	for _, child := range command.Children {
		if !child.Hidden {
			candidates = append(candidates, child.Name)
		}
	}
	for _, argument := range command.Positional {
		candidates = append(candidates, argument.EnumSlice()...)
	}
	return candidates
}
