package idptest

import (
	"io"
	"net/http"
	"net/url"
	"time"
)

// The form posts to its own address, whose query says what is being approved.
const loginPage = `<!doctype html>
<html lang="en">
<title>Test provider</title>
<form method="post">
  <label>Username <input name="username" autofocus></label>
  <button type="submit">Sign in</button>
</form>
`

func serveLoginPage(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, loginPage) }

// approveRequest leaves a request unapproved if the name is empty, and the client is then sent an error.
func (p *Provider) approveRequest(w http.ResponseWriter, r *http.Request) {
	id, user := r.FormValue("id"), r.FormValue("username")
	defer p.storage.lock()()
	if request, ok := p.storage.requests[id]; ok {
		request.user, request.authTime = user, time.Now()
		p.storage.requests[id] = request
	}
	http.Redirect(w, r, "/authorize/callback?id="+url.QueryEscape(id), http.StatusSeeOther)
}

// approveDevice denies the device if the name is empty.
func (p *Provider) approveDevice(w http.ResponseWriter, r *http.Request) {
	code, user := r.FormValue("user_code"), r.FormValue("username")
	defer p.storage.lock()()
	for _, d := range p.storage.devices {
		if d.userCode == code {
			d.state.Subject, d.state.AuthTime, d.state.Done, d.state.Denied = user, time.Now(), user != "", user == ""
			_, _ = io.WriteString(w, "The device has its answer.")
			return
		}
	}
	http.Error(w, "no device has that code", http.StatusNotFound)
}

// SignIn stands in for a person: it opens an address that leads to the login page, submits the
// name, and returns the page on which the browser ends. An empty name declines to sign in.
func SignIn(browser *http.Client, address, user string) (*http.Response, error) {
	page, err := browser.Get(address)
	if err != nil || page.StatusCode != http.StatusOK {
		return page, err
	}
	defer page.Body.Close()
	return browser.PostForm(page.Request.URL.String(), url.Values{"username": {user}})
}
