package providers

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	hcl1 "github.com/hashicorp/hcl"
	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/printer"
	"github.com/hashicorp/hcl/hcl/token"
	svchost "github.com/hashicorp/terraform-svchost"
)

// settings are the operator's CLI configuration, which is HCL 1 for both OpenTofu and Terraform.
type settings struct {
	env map[string]string
	// isImplicit means that there is no provider_installation block.
	isImplicit bool
	methods    []method
	tokens     map[svchost.Hostname]string
	// registries maps a host to the providers.v1 service URL in its host block.
	registries map[svchost.Hostname]string
	helper     credentialsHelper
	// runConfig is the merged configuration without the plugin cache settings.
	runConfig []byte
}

type credentialsHelper struct {
	name string
	Args []string `hcl:"args"`
}

type methodKind string

const (
	directMethod     methodKind = "direct"
	filesystemMirror methodKind = "filesystem_mirror"
	networkMirror    methodKind = "network_mirror"
	devOverrides     methodKind = "dev_overrides"
)

type method struct {
	kind    methodKind
	Path    string   `hcl:"path"`
	URL     string   `hcl:"url"`
	Include []string `hcl:"include"`
	Exclude []string `hcl:"exclude"`
}

func loadSettings(environ []string) (*settings, error) {
	s := &settings{
		env: map[string]string{}, isImplicit: true,
		tokens: map[svchost.Hostname]string{}, registries: map[svchost.Hostname]string{},
	}
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		s.env[name] = value
	}
	for _, path := range s.listConfigFiles() {
		if err := s.readFile(path); err != nil {
			return nil, fmt.Errorf("CLI configuration %s: %w", path, err)
		}
	}
	if s.isImplicit {
		for _, dir := range s.listPluginDirs() {
			s.methods = append(s.methods, method{kind: filesystemMirror, Path: dir})
		}
		s.methods = append(s.methods, method{kind: directMethod})
	}
	for name, value := range s.env {
		if hostname, ok := strings.CutPrefix(name, "TF_TOKEN_"); ok {
			hostname = strings.NewReplacer("__", "-", "_", ".").Replace(hostname)
			if host, err := svchost.ForComparison(svchost.ForDisplay(hostname)); err == nil {
				s.tokens[host] = value
			}
		}
	}
	return s, nil
}

// joinEnvPath joins elem to the value of variable. It returns "" if variable is unset.
func (s *settings) joinEnvPath(variable string, elem ...string) string {
	if s.env[variable] == "" {
		return ""
	}
	return filepath.Join(append([]string{s.env[variable]}, elem...)...)
}

func filterExistingPaths(paths ...string) []string {
	var existingPaths []string
	for _, path := range paths {
		if _, err := os.Stat(path); err == nil {
			existingPaths = append(existingPaths, path)
		}
	}
	return existingPaths
}

func (s *settings) listConfigFiles() []string {
	if configFile := cmp.Or(s.env["TF_CLI_CONFIG_FILE"], s.env["TERRAFORM_CONFIG"]); configFile != "" {
		// OpenTofu and Terraform ignore a missing file, and container images often set the variable without creating one.
		return filterExistingPaths(configFile)
	}
	files := filterExistingPaths(
		s.joinEnvPath("HOME", ".tofurc"), s.joinEnvPath("HOME", ".terraformrc"), s.joinEnvPath("XDG_CONFIG_HOME", "opentofu", "tofurc"),
	)
	files = files[:min(len(files), 1)]
	if dirs := filterExistingPaths(s.joinEnvPath("HOME", ".terraform.d"), s.joinEnvPath("XDG_CONFIG_HOME", "opentofu")); len(dirs) > 0 {
		entries, _ := os.ReadDir(dirs[0])
		for _, entry := range entries {
			if strings.HasSuffix(strings.TrimSuffix(entry.Name(), ".json"), ".tfrc") {
				files = append(files, filepath.Join(dirs[0], entry.Name()))
			}
		}
	}
	return files
}

// listPluginDirs returns the implied filesystem mirrors, which apply without a provider_installation block.
func (s *settings) listPluginDirs() []string {
	dirs := []string{
		s.joinEnvPath("HOME", ".terraform.d", "plugins"),
		s.joinEnvPath("XDG_DATA_HOME", "opentofu", "plugins"),
		cmp.Or(s.joinEnvPath("XDG_DATA_HOME", "terraform", "plugins"), s.joinEnvPath("HOME", ".local", "share", "terraform", "plugins")),
	}
	for _, dir := range filepath.SplitList(cmp.Or(s.env["XDG_DATA_DIRS"], "/usr/local/share:/usr/share")) {
		dirs = append(dirs, filepath.Join(dir, "terraform", "plugins"))
	}
	return filterExistingPaths(dirs...)
}

func (s *settings) readFile(path string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	file, err := hcl1.ParseBytes(bytes.TrimPrefix(content, []byte("\uFEFF")))
	if err != nil {
		return fmt.Errorf("parse: %w", err)
	}
	rootList, _ := file.Node.(*ast.ObjectList)
	retainedItems, installation := &ast.ObjectList{}, &ast.ObjectList{}
	for _, item := range rootList.Items {
		if _, isBlock := item.Val.(*ast.ObjectType); isBlock {
			item.Assign = token.Pos{} // A JSON colon would be printed as "=", which is invalid for a block.
		}
		switch getItemKey(item, 0) {
		case "plugin_cache_dir", "plugin_cache_may_break_dependency_lock_file":
		case "provider_installation":
			installation.Items = append(installation.Items, expandMethodItems(item)...)
		default:
			err = errors.Join(err, s.readItem(item))
			retainedItems.Add(item)
		}
	}
	for _, item := range installation.Items {
		item.Assign = token.Pos{}
		err = errors.Join(err, s.readMethod(item))
	}
	if len(rootList.Filter("provider_installation").Items) > 0 {
		s.isImplicit = false
		name := &ast.ObjectKey{Token: token.Token{Type: token.IDENT, Text: "provider_installation"}}
		retainedItems.Add(&ast.ObjectItem{Keys: []*ast.ObjectKey{name}, Val: &ast.ObjectType{List: installation}})
	}
	text := bytes.NewBuffer(s.runConfig)
	err = errors.Join(err, printer.Fprint(text, retainedItems))
	s.runConfig = append(text.Bytes(), '\n')
	return err
}

func getItemKey(item *ast.ObjectItem, index int) string {
	if index >= len(item.Keys) {
		return ""
	}
	name, _ := item.Keys[index].Token.Value().(string)
	return name
}

// expandMethodItems reverses the parser's flattening of nested JSON objects into one item with several keys.
func expandMethodItems(item *ast.ObjectItem) []*ast.ObjectItem {
	if len(item.Keys) > 1 {
		return []*ast.ObjectItem{{Keys: item.Keys[1:], Val: item.Val}}
	}
	if block, ok := item.Val.(*ast.ObjectType); ok {
		return block.List.Items
	}
	return nil
}

func (s *settings) readMethod(item *ast.ObjectItem) error {
	parsedMethod := method{kind: methodKind(getItemKey(item, 0))}
	if parsedMethod.kind == devOverrides {
		return nil // Development overrides do not affect installation.
	}
	if err := hcl1.DecodeObject(&parsedMethod, item.Val); err != nil {
		return fmt.Errorf("%s: %w", parsedMethod.kind, err)
	}
	if base, err := url.Parse(parsedMethod.URL); parsedMethod.kind == networkMirror && (err != nil || base.Scheme != "https") {
		return errors.New("a network_mirror needs an https URL")
	}
	s.methods = append(s.methods, parsedMethod)
	return nil
}

func (s *settings) readItem(item *ast.ObjectItem) error {
	var err error
	host, _ := svchost.ForComparison(getItemKey(item, 1))
	switch getItemKey(item, 0) {
	case "credentials":
		var block struct {
			Token string `hcl:"token"`
		}
		err = hcl1.DecodeObject(&block, item.Val)
		s.tokens[host] = block.Token
	case "credentials_helper":
		s.helper.name = getItemKey(item, 1)
		err = hcl1.DecodeObject(&s.helper, item.Val)
	case "host":
		var block struct {
			Services struct {
				Providers string `hcl:"providers.v1"`
			} `hcl:"services"`
		}
		if getItemKey(item, 2) == "services" {
			err = hcl1.DecodeObject(&block.Services, item.Val)
		} else {
			err = hcl1.DecodeObject(&block, item.Val)
		}
		s.registries[host] = block.Services.Providers
	}
	if err != nil {
		return fmt.Errorf("%s %q: %w", getItemKey(item, 0), getItemKey(item, 1), err)
	}
	return nil
}
