package provider

import (
	"strconv"
	"strings"
	"unicode"
)

// verbatim returns lines as the detail of a diagnostic that is shown as it is. They are indented, as
// Terraform wraps a line that is not, and takes [default] or [green] in it for the name of a colour.
func verbatim(lines ...string) string {
	shown := make([]string, len(lines))
	for i, line := range lines {
		shown[i] = "  " + escape(line)
	}
	return strings.Join(shown, "\n")
}

// escape spells out the characters that a terminal would obey, with which a value could forge a line of a plan.
func escape(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
