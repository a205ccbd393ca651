package command_test

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"terrace/internal/command"
	"terrace/internal/unit"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestParse_IgnoresFormatting(t *testing.T) {
	t.Parallel()
	expected := command.Command{Verb: command.Apply, Dirs: []string{"live/app"}, DestroyRemoved: true}
	const canonicalText = "terrace apply -d live/app --destroy-removed"
	for _, comment := range []string{
		canonicalText, "/" + canonicalText, "@" + canonicalText, "\ufeff" + canonicalText + "\r\n", "\n\n    " + canonicalText + "  \n", "`" + canonicalText + "`", "```" + canonicalText + "```",
		"```\r\n" + canonicalText + "\r\n```", "```sh\n" + canonicalText + "\n```\n", "~~~\n" + canonicalText + "\n~~~", "> terrace unlock\n\n" + canonicalText,
		"Terrace APPLY -D live/app --Destroy-Removed",
		"terrace\u00a0apply \t -d\u2003live/app\u200b --destroy-removed",
		"terrace apply –d “live/app” —destroy‑removed",
		"terrace apply --dir=./live/app/ -d /live//app -d `live/app` -d live\\app -destroy-removed",
		"terrace apply \\\n  -d 'live/app' \\\n  --destroy-removed",
	} {
		actual, err := command.Parse("terrace", comment)
		require.NoError(t, err, comment)
		assert.Equal(t, expected, actual, comment)
	}
}

func TestParse_ValidCommands(t *testing.T) {
	t.Parallel()
	for comment, expected := range map[string]string{
		"terrace":                              `{"verb":"help"}`,
		"terrace --help":                       `{"verb":"help"}`,
		"terrace apply -h":                     `{"verb":"help"}`,
		"terrace unlock":                       `{"verb":"unlock"}`,
		"terrace cancel":                       `{"verb":"cancel"}`,
		"Fixed the typo.\n\nterrace plan":      `{"verb":"plan"}`,
		`terrace plan -d "a b" -d c/** -p Web`: `{"verb":"plan","dirs":["a b","c/**"],"projects":["Web"]}`,
		"terrace plan -d .":                    `{"verb":"plan","dirs":["."]}`,
		"terrace plan --commit 8B7D0E4":        `{"verb":"plan","commit":"8b7d0e4"}`,
		"terrace plan --destroy":               `{"verb":"plan","destroy":true}`,
		"terrace bootstrap -d a":               `{"verb":"bootstrap","dirs":["a"]}`,
		"terrace force-unlock -d a 1f-2e":      `{"verb":"force-unlock","dirs":["a"],"args":["1f-2e"]}`,
		"terrace skip -d a — it’s broken":      `{"verb":"skip","dirs":["a"],"reason":"it's broken"}`,
		`terrace waive "known risk" -d a`:      `{"verb":"waive","dirs":["a"],"reason":"known risk"}`,

		"terrace apply --emergency db is down -d a": `{"verb":"apply","dirs":["a"],"emergency":true,"reason":"db is down"}`,
		`terrace import -d a m.x["a b"].r.n[0] i-1`: `{"verb":"import","dirs":["a"],"args":["m.x[\"a b\"].r.n[0]","i-1"]}`,
		`terrace state mv -d a 'r.n["a"]' r.n[“b”]`: `{"verb":"state mv","dirs":["a"],"args":["r.n[\"a\"]","r.n[\"b\"]"]}`,
		`terrace State RM -d a r.n[\"a\"] r.m`:      `{"verb":"state rm","dirs":["a"],"args":["r.n[\"a\"]","r.m"]}`,

		`terrace plan — --target r.n["a"] -replace='r.m' -var "a=b c" -var=t={"k":"v w"} -Refresh=FALSE`: `{"verb":"plan",
			"flags":["-target=r.n[\"a\"]","-replace=r.m","-var=a=b c","-var=t={\"k\":\"v w\"}","-refresh=false"]}`,
	} {
		actual, err := command.Parse("terrace", comment)
		require.NoError(t, err, comment)
		actualJSON, err := json.Marshal(actual)
		require.NoError(t, err)
		assert.JSONEq(t, expected, string(actualJSON), comment)
	}
}

func TestParse_IgnoresNonCommands(t *testing.T) {
	t.Parallel()
	for _, comment := range []string{
		"", "LGTM", "> terrace apply", "  > terrace apply\n\nWhy?", "Then run terrace apply", "`terrace apply` is next",
		"`terrace apply` or `terrace plan`", "Type:\n```\nterrace apply\n```", "Type:\n\n    terrace apply", "Type:\n`terrace apply`",
		"```\nterrace apply\n```\nis the way", "```\nterrace apply", "<!--\nterrace apply\n-->", "- terrace apply",
		"Terrace is slow today", "Terrace plans look right", "terrace apply failed for me", "Terrace rocks!",
		"terraform plan", "terragrunt apply", "atlantis plan", "terraces are nice", "Terrace " + strings.Repeat("is slow ", 9000),
	} {
		_, err := command.Parse("terrace", comment)
		require.ErrorIs(t, err, command.ErrNotACommand, "%.80s", comment)
	}
}

func TestParse_RejectsInvalidCommands(t *testing.T) {
	t.Parallel()
	for comment, expected := range map[string]string{
		"terrace aply -d a":                                         "Did you mean `terrace apply -d a`?",
		"terrace plna":                                              "Did you mean `terrace plan`?",
		"terace apply":                                              "Did you mean `terrace apply`?",
		"terrace destroy":                                           "Did you mean `terrace plan --destroy`?",
		"terrace frobnicate":                                        "Comment `terrace help`",
		"@terrace do the thing":                                     "not a command",
		"terrace plan\nterrace apply":                               "several commands",
		"```\nterrace plan\nterrace apply\n```":                     "several commands",
		"terrace plan && terrace apply":                             "several commands",
		"terrace plan; terrace apply":                               "several commands",
		"terrace skip -d a old; terrace apply":                      "several commands",
		"terrace apply\n-d live/app":                                "a comment of its own",
		"Never type\nterrace unlock":                                "a comment of its own",
		"Hm\nterrace plan --commit 8b7d0e4":                         "a comment of its own",
		"terrace apply live/app":                                    "Did you mean `-d live/app`?",
		"terrace apply -d":                                          "needs a value",
		`terrace apply -d ""`:                                       "needs a value",
		"terrace apply -d --destroy-removed":                        "needs a value",
		"terrace apply -d ../x":                                     "outside the repository",
		"terrace apply -d a[":                                       "not a valid glob",
		"terrace apply -d {a,b}{a,b}{a,b}{a,b}":                     "not a valid glob",
		`terrace apply -d "a`:                                       "quote is not closed",
		"terrace apply --destroy":                                   "no option `--destroy`",
		"terrace apply --destroy-removed=false":                     "takes no value",
		"terrace apply --emergancy x":                               "Did you mean `--emergency`?",
		"terrace apply --emergency":                                 "Give a reason",
		"terrace apply -- -target=a.b":                              "Only a plan takes flags",
		"terrace unlock -d a":                                       "no option `-d`",
		"terrace skip broken":                                       "Name the unit",
		"terrace skip -d a":                                         "Give a reason",
		"terrace plan -w prod":                                      "terrace.yaml",
		"terrace plan --commit main":                                "not a commit",
		"terrace plan -target=a.b":                                  "goes after `--`",
		"terrace plan -- -d a":                                      "goes before `--`",
		"terrace plan -- -destroy":                                  "Did you mean `terrace plan --destroy`?",
		"terrace plan -- -out=x":                                    "not allowed",
		"terrace plan -- -var-file=x":                               "not allowed",
		"terrace plan -- -refresh=true":                             "only be turned off",
		"terrace plan -- -var=x":                                    "a name and a value",
		"terrace plan -- -target=$(id)":                             "not an address",
		"terrace import a.b id":                                     "exactly one unit",
		"terrace import -d a -d b a.b id":                           "exactly one unit",
		"terrace import -d a a.b":                                   "is missing",
		"terrace import -d a a.b c d":                               "one argument too many",
		`terrace import -d a a.b "-state=x"`:                        "start with a dash",
		"terrace state rm -d a a.b[c]":                              "not an address",
		"terrace plan -d " + strings.Repeat("a", command.MaxLength): "the limit is 8192",
	} {
		_, err := command.Parse("terrace", comment)
		var commandErr *command.Error
		require.ErrorAs(t, err, &commandErr, comment)
		assert.Contains(t, commandErr.Error(), expected)
	}
}

func TestParse_CustomPrefix(t *testing.T) {
	t.Parallel()
	actual, err := command.Parse("atlantis", "Atlantis plan -p web")
	require.NoError(t, err)
	assert.Equal(t, command.Command{Verb: command.Plan, Projects: []string{"web"}}, actual)
	_, err = command.Parse("atlantis", "terrace plan")
	require.ErrorIs(t, err, command.ErrNotACommand)
}

func TestParse_YieldsOnlyAllowedFlags(t *testing.T) {
	t.Parallel()
	commandHead := rapid.SampledFrom([]string{"plan -- ", "plan -- -var ", "import -d a a.b ", "state rm -d a ", "force-unlock -d a ", ""})
	fragment := rapid.SampledFrom([]string{" ", "-", "—", "=", `"`, "'", "`", `\`, "[", "]", "a.b", "a=b", "-target", "-out", "\n", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			cmd, _ := command.Parse("terrace", "terrace "+commandHead.Draw(t, "opening")+strings.Join(rapid.SliceOf(fragment).Draw(t, "rest"), ""))
			for _, f := range cmd.Flags {
				require.Regexp(t, `^-(target|replace|var|refresh)=[^\n]+$`, f)
			}
			for _, arg := range cmd.Args {
				require.Regexp(t, `^[^-\n][^\n]*$`, arg)
			}
		}
	})
}

func TestSelect_MatchesPathsAndProjects(t *testing.T) {
	t.Parallel()
	units := []unit.ID{"live/prod/db", "live/prod/app", "live/dev/app", "x[1]", "Twin", "twin"}
	projects := map[string]unit.ID{"web": "live/dev/app", "idle": "live/idle"}
	selectUnits := func(args string) ([]unit.ID, error) {
		cmd, err := command.Parse("terrace", "terrace "+args)
		require.NoError(t, err)
		return cmd.Select(units, projects)
	}

	for args, expected := range map[string][]unit.ID{
		"plan":                               units,
		"plan -d live/*/app -d live/prod/**": units[:3],
		"plan -d LIVE/Prod/{db,app}/":        units[:2],
		"plan -p WEB":                        {"live/dev/app"},
		"plan -d x[1] -d twin":               {"x[1]", "twin"},
	} {
		actual, err := selectUnits(args)
		require.NoError(t, err, args)
		assert.Equal(t, expected, actual, args)
	}
	for args, expected := range map[string]string{
		"plan -d live/prod/db -d live/prod/ap -d nope": "No unit matches `live/prod/ap`. Did you mean `live/prod/app`? No unit matches `nope`.",
		"plan -d live/prod":                            "Did you mean `live/prod/**`?",
		"plan -d db":                                   "Did you mean `live/prod/db`?",
		"plan -d live/dev/app/terragrunt.hcl":          "Did you mean `live/dev/app`?",
		"plan -d TWIN":                                 "No unit matches",
		"plan -p wb":                                   "Did you mean `web`?",
		"plan -p idle":                                 "not among the units",
		"bootstrap -d live/**":                         "works on one unit",
	} {
		_, err := selectUnits(args)
		require.ErrorContains(t, err, expected, args)
	}
}
