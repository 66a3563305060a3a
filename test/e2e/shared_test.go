package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// sharedFolder holds reference material that is kept outside the repository.
const sharedFolder = "../../../shared"

func readShared(t *testing.T, name string) string {
	t.Helper()
	if _, err := os.Stat(sharedFolder); err != nil {
		t.Skip("there is no ../shared beside the repository")
	}
	content, err := os.ReadFile(filepath.Join(sharedFolder, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
