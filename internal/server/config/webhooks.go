package config

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	configv1 "github.com/slipway/slipway/gen/slipway/config/v1"
	"github.com/slipway/slipway/internal/notify"
	"github.com/slipway/slipway/internal/store"
)

// webhooks checks them, and looks for their secrets from the folder. No message repeats a URL, which may hold a token.
func (c *checker) webhooks(webhooks []*configv1.Webhook, folder string) (checked []notify.Webhook) {
	checkNames(c, "webhooks", webhooks)
	for i, w := range webhooks {
		at, file := item("webhooks", i), inFolder(folder, w.GetSecretFile())
		c.require(isWebURL(w.GetUrl()), at+".url", "that of %s is no http or https URL; write one such as https://portal.example.com/events", w.GetName())

		switch short, err := notify.CheckSecret(file); {
		case w.GetSecretFile() == "" || strings.HasPrefix(w.GetSecretFile(), "whsec_"):
			c.require(false, at+".secretFile", "%s needs one; put its whsec_ secret in a file, and give that file's path", w.GetName())
		case err != nil:
			c.require(false, at+".secretFile", "for %s, %v", w.GetName(), err)
		case short:
			c.warn(at+".secretFile", "the secret of %s is short enough to be guessed; use at least 24 random bytes", w.GetName())
		}

		err := store.CheckEventFilter(w.GetFilter())
		c.require(err == nil, at+".filter", "%s", strings.TrimPrefix(fmt.Sprint(err), "filter: "))
		checked = append(checked, notify.Webhook{Name: w.GetName(), URL: w.GetUrl(), SecretFile: file, Filter: w.GetFilter()})
	}
	return checked
}

func isWebURL(raw string) bool {
	u, err := url.Parse(raw)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(cmp.Or(u.Port(), "80"), 10, 16)
	return err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}
