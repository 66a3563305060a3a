package config

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	"github.com/slipway/slipway/internal/notify"
	"github.com/slipway/slipway/internal/store"
)

// webhooks checks them, and looks for their secrets from the folder. No message repeats a URL, which may hold a token.
func (c *checker) webhooks(webhooks []*configv1.Webhook, folder string) (checked []notify.Webhook) {
	checkNames(c, "webhooks", webhooks)
	for i, w := range webhooks {
		at, file := item("webhooks", i), w.GetSecretFile()
		u, err := url.Parse(w.GetUrl())
		c.require(err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https"), at+".url",
			"that of %s is no http or https URL; write one such as https://portal.example.com/events", w.GetName())

		if file == "" || strings.HasPrefix(file, "whsec_") {
			c.require(false, at+".secretFile", "%s needs one; put its whsec_ secret in a file, and give that file's path", w.GetName())
		} else {
			if !filepath.IsAbs(file) {
				file = filepath.Join(folder, file)
			}
			err = notify.CheckSecret(file)
			c.require(err == nil, at+".secretFile", "for %s: %v", w.GetName(), err)
		}

		err = store.CheckEventFilter(w.GetFilter())
		c.require(err == nil, at+".filter", "%s", strings.TrimPrefix(fmt.Sprint(err), "filter: "))
		checked = append(checked, notify.Webhook{Name: w.GetName(), URL: w.GetUrl(), SecretFile: file, Filter: w.GetFilter()})
	}
	return checked
}
