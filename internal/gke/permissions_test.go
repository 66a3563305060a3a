package gke

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// The roles in deploy/iam name, beside each permission, the calls that need it.
func TestTheRolesAccountForEveryCall(t *testing.T) {
	made := findAll(t, "*.go", `\.container\.(\w+)\(ctx|\]\(ctx, \w+, "(\w+)"`)
	granted := findAll(t, "../../deploy/iam/*.yaml", `(?m)^ .*# (.+)`)
	if len(made) == 0 || !slices.Equal(made, granted) {
		t.Errorf("this package calls\n%v\nbut the roles provide for\n%v", made, granted)
	}
}

// findAll returns the words that a pattern's groups match in the files.
func findAll(t *testing.T, glob, pattern string) (words []string) {
	t.Helper()
	files, _ := filepath.Glob(glob)
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(string(content), -1) {
			words = append(words, strings.Fields(strings.Join(match[1:], " "))...)
		}
	}
	slices.Sort(words)
	return slices.Compact(words)
}
