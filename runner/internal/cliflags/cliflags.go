// Package cliflags reads flags from the arguments of OpenTofu or Terraform.
package cliflags

import (
	"slices"
	"strconv"
	"strings"
)

// Extract separates the flags in names, which all take a value, from args. It normalizes them to "-name=value".
func Extract(args []string, names ...string) (flags, rest []string) {
	for i := 0; i < len(args); i++ {
		name, value, hasValue := parseFlag(args[i])
		if !slices.Contains(names, name) {
			rest = append(rest, args[i])
			continue
		}
		if !hasValue && i+1 < len(args) {
			i++
			value = args[i]
		}
		flags = append(flags, "-"+name+"="+value)
	}
	return flags, rest
}

// Select returns the flags that [Extract] separates from args.
func Select(args []string, names ...string) []string {
	flags, _ := Extract(args, names...)
	return flags
}

// GetString returns the value of the last occurrence of the flag name, and whether there is one.
func GetString(args []string, name string) (string, bool) {
	flags := Select(args, name)
	if len(flags) == 0 {
		return "", false
	}
	_, value, _ := parseFlag(flags[len(flags)-1])
	return value, true
}

// GetBool returns the value of the last occurrence of the flag name, or defaultValue.
func GetBool(args []string, name string, defaultValue bool) bool {
	for _, arg := range slices.Backward(args) {
		if flagName, value, hasValue := parseFlag(arg); flagName == name {
			isEnabled, _ := strconv.ParseBool(value)
			return isEnabled || !hasValue
		}
	}
	return defaultValue
}

// parseFlag parses -name, --name and -name=value. name is empty if arg is not a flag.
func parseFlag(arg string) (name, value string, hasValue bool) {
	if !strings.HasPrefix(arg, "-") {
		return "", "", false
	}
	return strings.Cut(strings.TrimLeft(arg, "-"), "=")
}
