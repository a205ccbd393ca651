package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"terrace/internal/atlantis"
	"terrace/internal/config/repoconfig"
)

type migrateCommand struct {
	Atlantis atlantisCommand `cmd:"" help:"Convert Atlantis configuration, and list the remaining manual steps."`
}

type atlantisCommand struct {
	Dir      string `default:"." type:"existingdir" help:"The repository's root, where terrace.yaml is written."`
	Config   string `placeholder:"FILE" help:"The repository's Atlantis configuration, if it is not atlantis.yaml at the root."`
	Repos    string `placeholder:"FILE" help:"The server's repos.yaml."`
	RulesOut string `default:"terrace-rules.yaml" placeholder:"FILE" help:"Output file for the server rules (${default})."`
	DryRun   bool   `help:"Print the files instead of writing them."`
}

func (c *atlantisCommand) Run(cli *kong.Context) error {
	repoConfig, err := readAtlantisFile(cmp.Or(c.Config, filepath.Join(c.Dir, "atlantis.yaml")))
	if errors.Is(err, fs.ErrNotExist) && c.Config == "" {
		if c.Repos == "" {
			return fmt.Errorf("there is no atlantis.yaml in %s: name the file with --config, or the server's with --repos", c.Dir)
		}
	} else if err != nil {
		return err
	}
	serverConfig, err := readAtlantisFile(c.Repos)
	if err != nil {
		return err
	}
	result, err := atlantis.Migrate(os.DirFS(c.Dir), repoConfig, serverConfig)
	if err != nil {
		return err
	}
	files := []atlantis.Source{
		{Name: filepath.Join(c.Dir, repoconfig.FileName), Data: result.RepoFile}, {Name: c.RulesOut, Data: result.RulesFile},
	}
	if err := c.writeFiles(cli.Stdout, slices.DeleteFunc(files, func(f atlantis.Source) bool { return f.Data == nil })); err != nil {
		return err
	}
	_, err = fmt.Fprint(cli.Stdout,
		formatNotes("Dropped as unnecessary", result.Notes, true), formatNotes("Manual steps", result.Notes, false),
		"\nTo keep typing `atlantis plan`, set TERRACE_COMMAND_WORD=atlantis once Atlantis is off.\n",
		"To run both until then, set plan_only: true.\n")
	return err
}

func readAtlantisFile(name string) (atlantis.Source, error) {
	if name == "" {
		return atlantis.Source{}, nil
	}
	data, err := os.ReadFile(name)
	return atlantis.Source{Name: name, Data: data}, err
}

// writeFiles writes files, or prints them in a dry run. It writes nothing if any of them already exists.
func (c *atlantisCommand) writeFiles(out io.Writer, files []atlantis.Source) error {
	if len(files) == 0 {
		fmt.Fprintln(out, "No file is needed: Terrace's defaults cover every setting that can be migrated.")
	}
	for _, file := range files {
		if _, err := os.Lstat(file.Name); err == nil && !c.DryRun {
			return fmt.Errorf("%s already exists: move it, or preview the result with --dry-run", file.Name)
		}
	}
	for _, file := range files {
		if c.DryRun {
			fmt.Fprintf(out, "# %s\n%s\n", file.Name, file.Data)
			continue
		}
		if err := os.WriteFile(file.Name, file.Data, 0o644); err != nil {
			return err
		}
		fmt.Fprintln(out, "Wrote", file.Name)
	}
	return nil
}

func formatNotes(heading string, notes atlantis.Notes, unnecessary bool) string {
	var list strings.Builder
	for _, note := range notes {
		if note.Informational == unnecessary {
			fmt.Fprintf(&list, "  - %s\n", note)
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return "\n" + heading + ":\n" + list.String()
}
