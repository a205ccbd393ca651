// Package serverrules loads the server's rules file, and resolves the rules, credentials and notification targets of a
// repository from it.
package serverrules

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"terrace/internal/config/repoconfig"
	"terrace/internal/config/yamlfile"
	"terrace/internal/rules"
	"terrace/internal/tfplan"
	"terrace/vcs"
)

// File is the server's rules file.
type File struct {
	Repos []Entry `yaml:"repos"`
}

// Entry holds the rules of the repositories that match Repo.
type Entry struct {
	Repo         vcs.RepoPattern `yaml:"repo"`
	rules.Config `yaml:",inline"`

	EmergencyTeam      *string       `yaml:"emergency_team,omitempty"`
	VolatileAttributes []string      `yaml:"volatile_attributes,omitempty"`
	DriftInterval      *Interval     `yaml:"drift_every,omitempty"`
	Notifications      []Receiver    `yaml:"notifications,omitempty"`
	Credentials        []Credentials `yaml:"credentials,omitempty"`
}

// Interval is a duration such as "12h".
type Interval string

const minDriftInterval = time.Second

func (i Interval) toDuration() time.Duration {
	parsed, _ := time.ParseDuration(string(i)) // checkInterval has rejected invalid values.
	return parsed
}

// Config is a loaded rules file. The zero Config has the default rules.
type Config struct {
	file File
	// path is the absolute path of the file, and dir is the base of its relative paths.
	path, dir string
}

// Load parses the rules file at path and checks that the files it references are readable. An empty path yields the
// default rules.
func Load(path string) (*Config, error) {
	if path == "" {
		return &Config{}, nil
	}
	absPath, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("find the rules file: %w", err)
	}
	data, err := os.ReadFile(filepath.Clean(absPath))
	if err != nil {
		return nil, fmt.Errorf("read the rules file: %w", err)
	}
	doc, err := yamlfile.Parse(path, data)
	if err != nil {
		return nil, err
	}
	config := &Config{path: absPath, dir: filepath.Dir(absPath)}
	if err := doc.Decode(&config.file); err != nil {
		return nil, err
	}
	if err := yamlfile.CheckEach(doc.Root().Key("repos"), config.file.Repos, config.checkEntry); err != nil {
		return nil, err
	}
	return config, nil
}

// ResolvePolicyPath returns the absolute path of a policy that has OnServer set.
func (c *Config) ResolvePolicyPath(policy rules.Policy) string { return c.resolvePath(policy.Path) }

func (c *Config) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.dir, path)
}

func (c *Config) checkEntry(entry *Entry, pos yamlfile.Position) error {
	return yamlfile.FirstError(
		checkRepo(entry.Repo, pos.Key("repo")),
		repoconfig.CheckRules(&entry.Config, pos),
		checkTeam(entry.EmergencyTeam, pos.Key("emergency_team")),
		checkInterval(entry.DriftInterval, pos.Key("drift_every")),
		yamlfile.CheckEach(pos.Key("volatile_attributes"), entry.VolatileAttributes, checkVolatileAttribute),
		yamlfile.CheckEach(pos.Key("policies"), entry.Policies, c.checkPolicy),
		yamlfile.CheckEach(pos.Key("notifications"), entry.Notifications, c.checkReceiver),
		yamlfile.CheckEach(pos.Key("credentials"), entry.Credentials, checkCredentials),
	)
}

// checkRepo rejects a pattern that cannot match, because its rules would silently never apply.
func checkRepo(pattern vcs.RepoPattern, pos yamlfile.Position) error {
	if err := pattern.Check(); err != nil {
		return pos.Errorf(`%q: %v; "**" is every repository`, pattern, err)
	}
	return nil
}

func checkTeam(team *string, pos yamlfile.Position) error {
	if team == nil || *team == "" {
		return nil
	}
	return repoconfig.CheckName(team, pos)
}

func checkInterval(interval *Interval, pos yamlfile.Position) error {
	if interval != nil && *interval != "0" && interval.toDuration() < minDriftInterval {
		return pos.Errorf("expected a duration such as 30m or 24h, or 0 to disable")
	}
	return nil
}

func checkVolatileAttribute(pattern *string, pos yamlfile.Position) error {
	if _, err := tfplan.ParseVolatilePattern(*pattern); err != nil {
		return pos.Errorf("%v", err)
	}
	return nil
}

func (c *Config) checkPolicy(policy *rules.Policy, pos yamlfile.Position) error {
	if _, err := os.Stat(c.resolvePath(policy.Path)); err != nil {
		return pos.Key("path").Errorf("%v", err)
	}
	return nil
}
