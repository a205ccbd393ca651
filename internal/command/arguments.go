package command

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"terrace/internal/unit"
)

const (
	optDir            = "dir"
	optProject        = "project"
	optCommit         = "commit"
	optDestroy        = "destroy"
	optDestroyRemoved = "destroy-removed"
	optEmergency      = "emergency"
)

// grammar describes the arguments of a verb.
type grammar struct {
	usage   string
	options []string
	// requiresReason is true if both units and a reason are required.
	requiresReason bool
	// addressCount and idCount are the numbers of an operation's arguments. Addresses come first.
	addressCount, idCount int
}

func getGrammars() map[Verb]grammar {
	withUnitOptions := func(extraOptions ...string) []string { return append([]string{optDir, optProject}, extraOptions...) }
	return map[Verb]grammar{
		Plan:        {usage: "[-d PATH] [--commit SHA] [--destroy] [-- FLAGS]", options: withUnitOptions(optCommit, optDestroy)},
		Apply:       {usage: "[-d PATH] [--destroy-removed] [--emergency REASON]", options: withUnitOptions(optDestroyRemoved, optEmergency)},
		Skip:        {usage: "-d PATH REASON", options: withUnitOptions(), requiresReason: true},
		Waive:       {usage: "-d PATH REASON", options: withUnitOptions(), requiresReason: true},
		Import:      {usage: "-d PATH ADDRESS ID", options: withUnitOptions(), addressCount: 1, idCount: 1},
		StateRm:     {usage: "-d PATH ADDRESS...", options: withUnitOptions(), addressCount: 1},
		StateMv:     {usage: "-d PATH FROM TO", options: withUnitOptions(), addressCount: 2},
		ForceUnlock: {usage: "-d PATH LOCK_ID", options: withUnitOptions(), idCount: 1},
		Bootstrap:   {usage: "-d PATH", options: withUnitOptions()},
		Unlock:      {},
		Cancel:      {},
		Help:        {},

		StateRestore: {usage: "-d PATH", options: withUnitOptions()},
		StateDiscard: {usage: "-d PATH", options: withUnitOptions()},
	}
}

// parser parses the arguments of a known verb.
type parser struct {
	grammar

	// commandHead is the command prefix followed by the verb.
	commandHead string
	tokens      tokenQueue
	cmd         Command
	// positionalArgs holds the tokens that belong to no option.
	positionalArgs []string
}

func parseArguments(prefix string, verb Verb, args string) (Command, *Error) {
	tokens, err := tokenizeLine(args)
	if err != nil {
		return Command{}, err
	}
	if verb == Help || len(tokens) == 1 && isHelpFlag(tokens[0].text) {
		return Command{Verb: Help}, nil
	}

	p := parser{grammar: getGrammars()[verb], commandHead: prefix + " " + string(verb), tokens: tokens, cmd: Command{Verb: verb}}
	for t, ok := p.tokens.pop(); ok; t, ok = p.tokens.pop() {
		switch {
		case t.getOptionName() != "":
			err = p.readOption(t)
		case t.isSeparator() && verb == Plan:
			p.cmd.Flags, err = parseToolFlags(p.commandHead, &p.tokens)
		default:
			p.positionalArgs = append(p.positionalArgs, t.text)
		}
		if err != nil {
			return Command{}, err
		}
	}
	err = p.assignPositionalArgs()
	return p.cmd, err
}

// newUsageErrorf returns an error whose message ends with the verb's usage.
func (p *parser) newUsageErrorf(format string, args ...any) *Error {
	err := newErrorf(format, args...)
	err.Message += " Usage: `" + strings.TrimSpace(p.commandHead+" "+p.usage) + "`."
	return err
}

func (p *parser) readOption(t token) *Error {
	name := t.getOptionName()
	if longName, ok := map[string]string{"d": optDir, "p": optProject}[name]; ok {
		name = longName
	}
	if !slices.Contains(p.options, name) {
		return p.newUnknownOptionError(t)
	}

	_, inlineValue, hasValue := strings.Cut(t.text, "=")
	switch name {
	case optEmergency:
		p.cmd.Emergency = true
		p.positionalArgs = append(p.positionalArgs, inlineValue)
	case optDestroy, optDestroyRemoved:
		if hasValue {
			return p.newUsageErrorf("`--%s` takes no value.", name)
		}
		p.cmd.Destroy, p.cmd.DestroyRemoved = name == optDestroy, name == optDestroyRemoved
	default:
		value, err := p.tokens.popValue(t)
		if err != nil {
			return err
		}
		return p.setOption(name, strings.TrimSpace(value))
	}
	return nil
}

func (p *parser) setOption(name, value string) *Error {
	const minCommitLength, maxCommitLength = 7, 64
	switch name {
	case optDir:
		dir := string(unit.CleanDir(strings.ReplaceAll(value, `\`, "/")))
		if dir == ".." || strings.HasPrefix(dir, "../") {
			return newErrorf("`%s` is outside the repository. Paths start at its root.", value)
		}
		if !doublestar.ValidatePattern(dir) || strings.Count(dir, "{") > maxAlternatives || strings.Count(dir, "*") > maxWildcards {
			return newErrorf("`%s` is not a valid glob: close each bracket, and use at most %d pairs of braces and %d stars.",
				value, maxAlternatives, maxWildcards)
		}
		p.cmd.Dirs = appendUnique(p.cmd.Dirs, dir)
	case optProject:
		p.cmd.Projects = appendUnique(p.cmd.Projects, value)
	case optCommit:
		sha := strings.ToLower(value)
		if len(sha) < minCommitLength || len(sha) > maxCommitLength || strings.Trim(sha, "0123456789abcdef") != "" {
			return newErrorf("`%s` is not a commit. Give at least %d characters of its SHA.", value, minCommitLength)
		}
		if p.cmd.Commit != "" && p.cmd.Commit != sha {
			return p.newUsageErrorf("Name one commit.")
		}
		p.cmd.Commit = sha
	}
	return nil
}

func (p *parser) newUnknownOptionError(t token) *Error {
	name := t.getOptionName()
	switch {
	case isToolFlag(name) && p.cmd.Verb == Plan:
		return p.newUsageErrorf("`-%s` is an OpenTofu or Terraform flag, so it goes after `--`.", name)
	case isToolFlag(name):
		return p.newUsageErrorf("Only a plan takes flags for OpenTofu or Terraform, such as `-%s`. "+
			"An apply runs the plan as it was reviewed.", name)
	case name == "w" || name == "workspace":
		return p.newUsageErrorf("A unit's workspace is set in terrace.yaml, not in a comment.")
	}
	if suggestion := findClosestMatch(name, p.options); suggestion != "" {
		return newErrorf("`%s` has no option `%s`.", p.commandHead, t.text).withSuggestion("--" + suggestion)
	}
	return p.newUsageErrorf("`%s` has no option `%s`.", p.commandHead, t.text)
}

// assignPositionalArgs stores the positional arguments as the reason or as the operation's arguments.
func (p *parser) assignPositionalArgs() *Error {
	switch {
	case p.cmd.Verb.IsOperation():
		return p.assignOperands()
	case p.requiresReason && !p.cmd.HasSelector():
		return p.newUsageErrorf("Name the unit with `-d`.")
	case p.requiresReason || p.cmd.Emergency:
		p.cmd.Reason = strings.TrimSpace(strings.TrimLeftFunc(strings.Join(p.positionalArgs, " "), func(r rune) bool {
			return r == ' ' || isDash(r)
		}))
		if p.cmd.Reason == "" {
			return p.newUsageErrorf("Give a reason. It is shown to reviewers and kept in the audit log.")
		}
	case len(p.positionalArgs) > 0:
		err := p.newUsageErrorf("`%s` was not expected here.", p.positionalArgs[0])
		if len(p.options) > 0 && strings.Contains(p.positionalArgs[0], "/") {
			return newErrorf("Each path needs a `-d` before it.").withSuggestion("-d " + p.positionalArgs[0])
		}
		return err
	}
	return nil
}

func (p *parser) assignOperands() *Error {
	if p.cmd.Verb == StateRm {
		p.addressCount = max(p.addressCount, len(p.positionalArgs))
	}
	switch expectedCount := p.addressCount + p.idCount; {
	case len(p.cmd.Dirs)+len(p.cmd.Projects) != 1:
		return p.newUsageErrorf("Name exactly one unit with `-d`.")
	case len(p.positionalArgs) < expectedCount:
		return p.newUsageErrorf("An argument is missing.")
	case len(p.positionalArgs) > expectedCount:
		return p.newUsageErrorf("`%s` is one argument too many. Put quotes around a value that holds spaces.", p.positionalArgs[expectedCount])
	}
	for i, arg := range p.positionalArgs {
		if firstRune, _ := utf8.DecodeRuneInString(arg); arg == "" || isDash(firstRune) {
			return p.newUsageErrorf("An argument cannot be empty or start with a dash.")
		}
		if i < p.addressCount && !isAddress(arg) {
			return newAddressError(arg)
		}
	}
	p.cmd.Args = p.positionalArgs
	return nil
}

func isAddress(s string) bool {
	const minAddressSteps = 2
	steps, diags := hclsyntax.ParseTraversalAbs([]byte(s), "", hcl.InitialPos)
	return !diags.HasErrors() && len(steps) >= minAddressSteps
}

func newAddressError(s string) *Error {
	return newErrorf("`%s` is not an address, such as `aws_instance.web` or `module.app[\"blue\"].aws_instance.web[0]`.", s)
}

func appendUnique(list []string, s string) []string {
	if slices.Contains(list, s) {
		return list
	}
	return append(list, s)
}
