package runner

import (
	"strconv"
	"strings"
)

// In an HCL string, "${" and "%{" start a template sequence unless their first character is doubled.
var (
	templateEscaper   = strings.NewReplacer("${", "$${", "%{", "%%{")
	templateUnescaper = strings.NewReplacer("$${", "${", "%%{", "%{")
)

// quoteHCL returns the HCL string literal whose value is text.
func quoteHCL(text string) string { return templateEscaper.Replace(strconv.Quote(text)) }
