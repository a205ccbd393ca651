package providers

import (
	"fmt"
	"runtime"
	"strings"

	tfaddr "github.com/hashicorp/terraform-registry-address"
	svchost "github.com/hashicorp/terraform-svchost"
)

const (
	openTofuRegistry  svchost.Hostname = "registry.opentofu.org"
	terraformRegistry svchost.Hostname = "registry.terraform.io"

	platform = runtime.GOOS + "_" + runtime.GOARCH
)

// address identifies a provider. Each of its parts is safe as a path element.
type address = tfaddr.Provider

// parseAddress parses source. Like OpenTofu and Terraform, it defaults the host to registry and the namespace to
// hashicorp.
func parseAddress(source string, registry svchost.Hostname) (address, error) {
	switch strings.Count(source, "/") {
	case 0:
		source = fmt.Sprintf("%s/hashicorp/%s", registry, source)
	case 1:
		source = fmt.Sprintf("%s/%s", registry, source)
	}
	provider, err := tfaddr.ParseProviderSource(source)
	if err != nil {
		return address{}, fmt.Errorf("parse the provider address: %w", err)
	}
	return provider, nil
}

// matchesPattern reports whether provider matches an include or exclude pattern. A pattern without a host matches both
// default registries.
func matchesPattern(pattern string, provider address) bool {
	parts := strings.Split(pattern, "/")
	matchesPart := func(part, name string) bool { return part == "*" || strings.EqualFold(part, name) }
	switch len(parts) {
	case 2:
		return (provider.Hostname == openTofuRegistry || provider.Hostname == terraformRegistry) &&
			matchesPart(parts[0], provider.Namespace) && matchesPart(parts[1], provider.Type)
	case 3:
		host, _ := svchost.ForComparison(parts[0])
		return (parts[0] == "*" || host == provider.Hostname) && matchesPart(parts[1], provider.Namespace) && matchesPart(parts[2], provider.Type)
	default:
		return false
	}
}
