package field

// Summary is String for a message: it names only the first few paths.
func (s Set) Summary() string {
	const shown = 10
	if len(s) > shown {
		return s[:shown].String() + " and more"
	}
	return s.String()
}
