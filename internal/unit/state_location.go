package unit

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// StateLocation is a hash of the backend settings that locate one state. It is empty if they are unknown.
type StateLocation string

// UnknownSetting is the value of a backend setting that only a run can determine.
const UnknownSetting = "\x00"

// Backend is the state backend of a root module.
type Backend struct {
	Type string
	// Settings has the values as strings. The name of a nested setting is "parent.child".
	Settings map[string]string
	// Env has the variables of the run, which provide the settings that are unset.
	Env       map[string]string
	Workspace string
}

// ComputeLocation returns the location of the state. It ignores credentials, and the spelling of equivalent settings.
func (b Backend) ComputeLocation() StateLocation {
	container, name := b.resolveLocation()
	return hashLocation(b.Type, container, name)
}

// ComputeKey is like [Backend.ComputeLocation] but ignores the workspace, and the bucket or server. Two backends with
// different keys have different states.
func (b Backend) ComputeKey() StateLocation {
	b.Workspace = ""
	_, name := b.resolveLocation()
	return hashLocation(b.Type, nil, name)
}

func hashLocation(backendType string, container []string, name string) StateLocation {
	if strings.Contains(strings.Join(container, "")+name, UnknownSetting) {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", backendType, container, name))
	return StateLocation(hex.EncodeToString(sum[:]))
}

// getSetting returns the first value that is set among the settings and environment variables in names.
func (b Backend) getSetting(names ...string) string {
	for _, name := range names {
		if value := cmp.Or(b.Settings[name], b.Env[name]); value != "" {
			return value
		}
	}
	return ""
}

func (b Backend) getRequiredSetting(names ...string) string {
	return cmp.Or(b.getSetting(names...), UnknownSetting)
}

// resolveLocation returns the bucket or server of the state, and the name of the state in it.
func (b Backend) resolveLocation() (container []string, name string) {
	get, require := b.getSetting, b.getRequiredSetting
	workspace := cmp.Or(b.Workspace, "default")
	qualifyName := func(prefix, name string) string {
		if workspace == "default" {
			return cleanKey(name)
		}
		return cleanKey(prefix + "/" + workspace + "/" + name)
	}
	switch b.Type {
	case "s3":
		endpoint := normalizeURL(get("endpoints.s3", "endpoint"))
		if strings.HasSuffix(endpoint, ".amazonaws.com") {
			endpoint = ""
		}
		return []string{endpoint, require("bucket")}, qualifyName(cmp.Or(get("workspace_key_prefix"), "env:"), require("key"))
	case "gcs":
		return []string{require("bucket")}, cleanKey(get("prefix") + "/" + workspace)
	case "azurerm":
		return []string{require("storage_account_name"), require("container_name"), workspace}, require("key")
	case "oss", "cos", "oci":
		return []string{get("namespace"), require("bucket"), workspace}, cleanKey(get("prefix") + "/" + cmp.Or(get("key"), "terraform.tfstate"))
	case "http":
		return []string{workspace}, normalizeURL(require("address", "TF_HTTP_ADDRESS"))
	case "consul":
		return []string{require("address", "CONSUL_HTTP_ADDR"), get("datacenter"), workspace}, cleanKey(require("path"))
	case "pg":
		database := normalizeURL(passwordPattern.ReplaceAllString(require("conn_str", "PG_CONN_STR", "PGHOST"), ""))
		return []string{database, get("PGDATABASE"), get("table_name", "PG_TABLE_NAME"), workspace},
			cmp.Or(get("schema_name", "PG_SCHEMA_NAME"), "terraform_remote_state")
	case "kubernetes":
		cluster := require("host", "KUBE_HOST", "config_context", "KUBE_CTX", "config_path", "KUBE_CONFIG_PATH", "in_cluster_config")
		return []string{cluster, cmp.Or(get("namespace", "KUBE_NAMESPACE"), "default"), workspace}, require("secret_suffix")
	case "remote", "cloud":
		return []string{cmp.Or(get("hostname", "TF_CLOUD_HOSTNAME"), "app.terraform.io"), require("organization", "TF_CLOUD_ORGANIZATION")},
			cmp.Or(get("workspaces.name"), get("workspaces.prefix")+cmp.Or(b.Workspace, UnknownSetting))
	case "local":
		// A relative path is inside the unit's own checkout.
		if statePath := get("path"); workspace == "default" && path.IsAbs(statePath) {
			return nil, cleanKey(statePath)
		} else if dir := get("workspace_dir"); workspace != "default" && path.IsAbs(dir) {
			return nil, qualifyName(dir, "terraform.tfstate")
		}
	}
	return nil, UnknownSetting
}

// passwordPattern matches the password parameter of a PostgreSQL connection string.
var passwordPattern = regexp.MustCompile(`password\s*=\s*('[^']*'|[^\s&]*)`)

func cleanKey(key string) string {
	if strings.Contains(key, UnknownSetting) {
		return UnknownSetting
	}
	return path.Clean("/" + key)
}

// normalizeURL returns address without its scheme, credentials, default port and redundant slashes.
func normalizeURL(address string) string {
	parsedURL, err := url.Parse(address)
	if err != nil || parsedURL.Host == "" {
		return address
	}
	host := strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(parsedURL.Host), ":443"), ":80")
	return strings.TrimSuffix(host+strings.TrimSuffix(cleanKey(parsedURL.Path), "/")+"?"+parsedURL.Query().Encode(), "?")
}
