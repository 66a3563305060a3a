package e2e

import (
	"bufio"
	"context"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/tools/devtest"
	"github.com/slipway/slipway/tools/idptest"
)

// A terminal runs the built client for someone with a home folder of their own.
type terminal struct {
	*world
	home string
}

// A process is a command that has started.
type process struct {
	*world
	cmd    *exec.Cmd
	output *bufio.Reader
}

func (w *world) newTerminal() terminal { return terminal{w, w.TempDir()} }

func (t terminal) launch(args ...string) process {
	t.Helper()
	cmd := devtest.Command(thisVersion.Bin(t), "slipway", append(args, "--server", t.server.GRPCAddr())...)
	cmd.Env = append(cmd.Env, "HOME="+t.home, "XDG_CONFIG_HOME=")
	output, err := cmd.StdoutPipe()
	t.must(err)
	cmd.Stderr = cmd.Stdout
	t.must(cmd.Start())
	context.AfterFunc(t.Context(), func() { _ = cmd.Process.Kill() })
	return process{t.world, cmd, bufio.NewReader(output)}
}

// address returns the next line that the command prints with nothing but a URL.
func (p process) address() string {
	p.Helper()
	for printed := ""; ; {
		line, err := p.output.ReadString('\n')
		if printed += line; err != nil {
			p.Fatalf("%s printed no address:\n%s", p.cmd, printed)
		}
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "http://") {
			return line
		}
	}
}

// exits checks the exit code, and that the rest of the output has each part.
func (p process) exits(code int, parts ...string) {
	p.Helper()
	rest, err := io.ReadAll(p.output)
	p.must(err)
	if _ = p.cmd.Wait(); p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("%s: got %v, want exit code %d:\n%s", p.cmd, p.cmd.ProcessState, code, rest)
	}
	p.contains("the output", string(rest), parts...)
}

// login returns the command once the user has answered the provider.
func (t terminal) login(user string, flags ...string) process {
	t.Helper()
	p, v := t.launch(append([]string{"login", "--no-browser"}, flags...)...), t.newVisitor()
	v.read(idptest.SignIn(v.browser, p.address(), user))
	return p
}

// loginBriefly signs in with a token that soon expires. Those that follow it last.
func (t terminal) loginBriefly(provider *idptest.Provider, user string) {
	t.Helper()
	provider.SetTokenLifetime(shortLife)
	t.login(user).exits(0)
	provider.SetTokenLifetime(time.Hour)
}

// kept returns all that the client keeps, and checks that only the user can read it.
func (t terminal) kept() (content string) {
	t.Helper()
	t.must(filepath.WalkDir(t.home, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Stat(path)
		if err != nil || info.IsDir() {
			return err
		}
		equal(t.world, "the mode of "+path, info.Mode(), 0o600)
		file, err := os.ReadFile(path)
		content += string(file)
		return err
	}))
	return content
}

func TestLoginAndLogout(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"on loopback": nil, "by device code": {"--device"}} {
		t.Run(name, func(t *testing.T) {
			provider := idptest.Start(t)
			w := newWorld(t, configured(provider.ConfidentialConfig()))
			ada := w.newTerminal()
			ada.launch("list").exits(3, "UNAUTHENTICATED", "slipway login")
			ada.login("", flags...).exits(1, "the provider refused")

			ada.login("ada", flags...).exits(0, "Signed in as user:ada@example.com.")
			ada.launch("list").exits(0)
			ada.launch("list", "--token", "wrong").exits(3, "the token is refused")
			w.contains("what is kept", ada.kept(), provider.RefreshTokens("ada")[0])

			ada.launch("logout").exits(0, "Signed out")
			equal(w, "what is kept", ada.kept(), "")
			equal(w, "refresh tokens", len(provider.RefreshTokens("ada")), 0)
			ada.launch("list").exits(3, "there is no token")
			ada.launch("logout").exits(0, "not signed in")
		})
	}
}

func TestALoginIsForOneServer(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	ada := w.newTerminal()
	ada.login("ada").exits(0)
	terminal{w.beside(withoutWorker), ada.home}.launch("list").exits(3, "there is no token")
}

func TestLoginSaysWhatIsAmiss(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	user := w.newTerminal()
	w.beside(withoutWorker, configured(twoTeams)).newTerminal().launch("login", "--no-browser").exits(3, "auth.signIn")

	user.login(strings.Repeat("x", 600)).exits(3, `no usable "email" claim`)
	equal(w, "what is kept", user.kept(), "")

	provider.SetGroups("approver", "approvers")
	user.login("approver", "--token", "other").exits(0, "in no team", "SLIPWAY_TOKEN")
}

func TestLoginIgnoresAStrayCallback(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	login, v := w.newTerminal().launch("login", "--no-browser"), w.newVisitor()
	address, err := url.Parse(login.address())
	w.must(err)
	stray := v.read(v.browser.Get(address.Query().Get("redirect_uri") + "?state=other&error=access_denied"))
	equal(w, "the stray callback", stray.status, http.StatusBadRequest)
	w.contains("the page", v.read(idptest.SignIn(v.browser, address.String(), "ada")).text, "close this tab")
	login.exits(0, "Signed in as")
}

func TestCommandsRefreshALoginOnce(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	ada := w.newTerminal()
	ada.loginBriefly(provider, "ada")
	provider.AwaitExpiry()

	provider.SetDown(true)
	ada.launch("list").exits(1, "cannot be refreshed")
	provider.SetDown(false)

	var commands []process
	for range 8 {
		commands = append(commands, ada.launch("list"))
	}
	for _, command := range commands {
		command.exits(0)
	}
	equal(w, "refreshes", provider.Refreshes(), 1)
	w.contains("what is kept", ada.kept(), provider.RefreshTokens("ada")[0])
}

func TestALongWaitOutlastsItsTokens(t *testing.T) {
	provider := idptest.Start(t)
	w := newWorld(t, configured(provider.Config()))
	ada := w.newTerminal()
	provider.SetTokenLifetime(shortLife)
	ada.login("ada").exits(0)

	file := filepath.Join(t.TempDir(), "shop.yaml")
	w.must(os.WriteFile(file, []byte("name: "+named("shop")), 0o600))
	release := w.sim.HoldOperations()
	apply := ada.launch("apply", "--yes", "-f", file)
	w.until("the cluster is being created", func() bool { return len(w.writes()) > 0 })
	before := provider.Refreshes()
	w.until("the command has refreshed twice", func() bool { return provider.Refreshes() >= before+2 })
	release()
	apply.exits(0)
}

func TestALoginThatHasEndedAsksForAnother(t *testing.T) {
	provider := idptest.Start(t)
	ada := newWorld(t, configured(provider.Config())).newTerminal()
	ada.loginBriefly(provider, "ada")
	provider.EndGrants("ada")
	provider.AwaitExpiry()
	ada.launch("list").exits(3, "the sign-in has ended", "slipway login")
	equal(ada.world, "what is kept", ada.kept(), "")
	ada.login("ada").exits(0)
	ada.launch("list").exits(0)

	provider.SetDown(true)
	ada.launch("logout").exits(0, "could not be revoked")
	equal(ada.world, "what is kept", ada.kept(), "")
}
