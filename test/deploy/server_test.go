package deploy

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// The server checks its flags and files first, so getting as far as the database shows that it takes them.
func TestTheServerTakesWhatItIsGiven(t *testing.T) {
	dir := t.TempDir()
	server := filepath.Join(dir, "server")
	run(t, "go", "-C", root, "build", "-o", server, "./cmd/server")
	run(t, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=slipway", "-keyout", dir+"/tls.key", "-out", dir+"/tls.crt")
	mounts := strings.NewReplacer("/etc/slipway/config/", dir+"/", "/etc/slipway/tls/", dir+"/", "/etc/slipway/", dir+"/")
	start := func(config string, env []string, args ...string) {
		t.Helper()
		write(t, dir+"/config.yaml", config)
		cmd := exec.Command(server)
		for _, arg := range args {
			cmd.Args = append(cmd.Args, mounts.Replace(arg))
		}
		for _, variable := range env {
			cmd.Env = append(cmd.Env, mounts.Replace(variable))
		}
		// Neither a database nor a simulator is in that folder.
		cmd.Args = append(cmd.Args, "--database-url=postgres:///absent?host="+dir, "--database-wait=0", "--simulator="+dir)
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "the database has not answered") {
			t.Errorf("%s %s:\n%s", env, cmd, out)
		}
	}

	config := render(t, least).config.Data["config.yaml"]
	for _, values := range [][]string{least, most} {
		for _, d := range render(t, values).deployments {
			start(config, nil, d.Spec.Template.Spec.Containers[0].Args...)
		}
	}

	trial := compose(t, "compose.yaml")
	env := []string{"SLIPWAY_HTTP_ADDR=:8080", "SLIPWAY_GRPC_ADDR=:9090"} // as in the Dockerfile
	for name, value := range trial.Services["server"].Environment {
		env = append(env, name+"="+value)
	}
	start(trial.Configs["server"].Content, env, "serve")
}
