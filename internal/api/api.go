// Package api defines the JSON that the CLI writes with --json. This is version 1 of the format: a key is never renamed
// or removed, and a new key is optional.
package api

// convertAll returns the result of convert for each item. The result is not nil, so it is encoded as an array.
func convertAll[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
