package tfplan

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
)

var instanceKeyPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\[(?:\d+|"(?:[^"\\]|\\.)*")\]`)
})

func stripInstanceKeys(address string) string {
	return instanceKeyPattern().ReplaceAllString(address, "")
}

// rewriteInstanceKeys applies rewrite to every for_each key in address, including those of its modules.
func rewriteInstanceKeys(address string, rewrite func(key string) string) string {
	return instanceKeyPattern().ReplaceAllStringFunc(address, func(match string) string {
		quotedKey := match[1 : len(match)-1]
		if !strings.HasPrefix(quotedKey, `"`) {
			return match
		}
		key, err := strconv.Unquote(quotedKey)
		if err != nil {
			key = quotedKey
		}
		// HCL escapes the template introducers as $${ and %%{.
		key = strings.ReplaceAll(strings.ReplaceAll(key, "$${", "${"), "%%{", "%{")
		key = strings.ReplaceAll(strings.ReplaceAll(rewrite(key), "${", "$${"), "%{", "%%{")
		return "[" + strconv.Quote(key) + "]"
	})
}
