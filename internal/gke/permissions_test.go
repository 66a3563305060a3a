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
	// The first takes no permission, and the second takes one of Google's own roles.
	made = slices.DeleteFunc(made, func(call string) bool { return call == "TestIamPermissions" || call == "GenerateAccessToken" })
	if len(made) == 0 || !slices.Equal(made, granted) {
		t.Errorf("this package calls\n%v\nbut the roles provide for\n%v", made, granted)
	}
}

func TestTheRolesAreThoseOfTheFiles(t *testing.T) {
	if files, _ := filepath.Glob("../../deploy/iam/*.yaml"); len(files) != len(Roles) {
		t.Errorf("there are %d roles, and the files %v", len(Roles), files)
	}
	for _, role := range Roles {
		if inFile := findAll(t, "../../"+role.File, `(?m)^ +- (\S+)`); !slices.Equal(inFile, slices.Sorted(slices.Values(role.Permissions))) {
			t.Errorf("%s has %v, but doctor checks %v", role.File, inFile, role.Permissions)
		}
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
