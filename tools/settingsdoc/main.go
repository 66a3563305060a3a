// Settingsdoc writes the manual's pages on settings, from their declarations and the comments of the API.
package main

import (
	"embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
)

//go:generate go run .

// root is the repository, as seen from this folder.
const root = "../.."

//go:embed *.tmpl
var templates embed.FS

func main() {
	pages, err := render()
	for name, text := range pages {
		err = errors.Join(err, os.WriteFile(filepath.Join(root, "docs", name), []byte(text), 0o644))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "settingsdoc:", err)
		os.Exit(1)
	}
}

// render returns the pages by the names of their files.
func render() (map[string]string, error) {
	named, err := namedSettings()
	if err != nil {
		return nil, err
	}
	all := template.Must(template.ParseFS(templates, "*.tmpl"))
	var ours, gkes strings.Builder
	if err := errors.Join(all.ExecuteTemplate(&ours, "settings.md.tmpl", named), all.ExecuteTemplate(&gkes, "gke-fields.md.tmpl", gkeFields())); err != nil {
		return nil, err
	}
	return map[string]string{"settings.md": ours.String(), "gke-fields.md": gkes.String()}, nil
}
