package e2e

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/slipway/slipway/internal/gke"
	"github.com/slipway/slipway/internal/gkesim"
	"github.com/slipway/slipway/tools/devtest"
	"github.com/slipway/slipway/tools/pgtest"
)

const (
	nodeAccount   = "nodes@acme-dev.iam.gserviceaccount.com"
	actingAccount = "slipway@acme-dev.iam.gserviceaccount.com"
	impersonating = "projects: [{id: acme-dev, impersonate: " + actingAccount + "}]"
)

// doctor runs the built `server doctor` on the world, checks its exit code and returns what it printed.
func (w *world) doctor(wantExit int, flags ...string) string {
	w.Helper()
	return w.doctorWith(filepath.Join(w.TempDir(), "absent.json"), wantExit, flags...)
}

// doctorWith names a file of credentials, which keeps Google's libraries from looking for any elsewhere.
func (w *world) doctorWith(credentials string, wantExit int, flags ...string) string {
	w.Helper()
	c := w.config
	cmd := devtest.Command(thisVersion.Bin(w), "server", append([]string{
		"doctor", "--project", "acme-dev", "--simulator", c.GKE.Simulator, "--database-url", c.DatabaseURL, "--config", c.ConfigFile, "--insecure-no-auth",
	}, flags...)...)
	cmd.Env = append(cmd.Env, "GOOGLE_APPLICATION_CREDENTIALS="+credentials)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantExit {
		w.Fatalf("want exit code %d, got %v:\n%s", wantExit, err, output)
	}
	w.Logf("%s", output)
	return string(output)
}

func (w *world) deny(permissions ...string) {
	w.Helper()
	w.must(w.sim.SetAccess(gkesim.Access{Denied: permissions}))
}

func TestDoctorPassesAndOnlyReads(t *testing.T) {
	w := newWorld(t, withoutWorker, configured(impersonating))
	output := w.doctor(0, "--no-migrate", "--node-account", nodeAccount)
	w.contains("the report", output, "ok       the current schema", "ok       the extension btree_gist", actingAccount, nodeAccount, "No check failed.")
	equal(w, "warnings", strings.Count(output, "warning"), 0)
	w.wantWrites()

	w.config.DatabaseURL = pgtest.New(w, nil)
	w.contains("the report on an empty database", w.doctor(0), "warning  the current schema", "$ server migrate", "warning  the extension btree_gist")
	w.contains("the report with --no-migrate", w.doctor(1, "--no-migrate"), "missing  the current schema")
	equal(w, "tables", w.queryText(`SELECT count(*)::text FROM pg_tables WHERE schemaname = 'public'`), "0")
}

func TestDoctorNamesEachPermission(t *testing.T) {
	w := newWorld(t, withoutWorker)
	for _, role := range gke.Roles {
		exit, verdict := 1, "missing  "
		if role.OnlyFor != "" {
			exit, verdict = 0, "warning  "
		}
		for _, permission := range role.Permissions {
			w.deny(permission)
			output := w.doctor(exit)
			w.contains("the report", output, verdict+permission, "--file "+role.File, "--role projects/acme-dev/roles/"+role.ID)
			equal(w, "findings for "+permission, strings.Count(output, verdict), 1)
		}
	}
	w.deny("container.pods.list")
	configured(optedIn)(w)
	w.contains("the report on a project that is inspected", w.doctor(1), "missing  container.pods.list")
	w.deny(gke.ActAsPermission)
	w.contains("the report", w.doctor(1), "unknown  iam.serviceAccounts.actAs", "--node-account")
	w.contains("the report", w.doctor(1, "--node-account", nodeAccount), "missing  iam.serviceAccounts.actAs on "+nodeAccount, "roles/iam.serviceAccountUser")
}

func TestDoctorNamesThePermissionOfADeniedCall(t *testing.T) {
	w := newWorld(t, withoutWorker)
	for method, permission := range map[string]string{
		"ListClusters": "container.clusters.list", "GetServerConfig": "container.clusters.list", "GetCluster": "container.clusters.get",
		"GetOperation": "container.operations.get", "ListOperations": "container.operations.list", "": "container.clusters.list",
		"GetInstanceGroupManager": "compute.instanceGroupManagers.get", "AggregatedListInstanceGroupManagers": "compute.instanceGroupManagers.list",
	} {
		w.failCalls(method, codes.PermissionDenied, "No.\x1b[2J\nok       forged")
		w.contains("the report", w.doctor(1), "missing  "+permission, `No.\x1b[2J\nok       forged`, "gcloud projects add-iam-policy-binding acme-dev")
		w.sim.ClearFaults()
	}
}

func TestDoctorNamesTheProjectThatLacksAnAPI(t *testing.T) {
	w := newWorld(t, withoutWorker, configured(impersonating))
	for api, exit := range map[string]int{"container": 1, "compute": 1, "iamcredentials": 1, "cloudresourcemanager": 1, "iam": 1, "pubsub": 0} {
		w.must(w.sim.SetAccess(gkesim.Access{Disabled: map[string]string{api + ".googleapis.com": "acme-tools"}}))
		output := w.doctor(exit, "--node-account", nodeAccount)
		equal(w, "commands", strings.Count(output, "$ "), 1)
		w.contains("the report", output, "$ gcloud services enable "+api+".googleapis.com --project acme-tools")
	}
	w.deny()
	w.failCalls("GetOperation", codes.PermissionDenied, "Kubernetes Engine API has not been used in project 1234 before or it is disabled.")
	w.contains("the report when only polls are refused", w.doctor(1), "missing  the API container.googleapis.com, in project 1234")
}

func TestAMissingTokenCreatorRoleIsNamed(t *testing.T) {
	w := newWorld(t, configured(impersonating), built)
	w.create("shop", `{}`)
	w.deny(gke.TokenPermission)
	w.restart() // it forgets its token
	w.contains("the report", w.doctor(1), "missing  iam.serviceAccounts.getAccessToken on "+actingAccount, "--role roles/iam.serviceAccountTokenCreator")
	w.outcome(w.update("shop", `spec: {labels: {a: b}}`)).with(codes.FailedPrecondition, "GKE_REFUSED", actingAccount, "roles/iam.serviceAccountTokenCreator")
}

func TestDoctorGoesOnPastWhatDoesNotAnswer(t *testing.T) {
	var between relay
	w := newWorld(t, withoutWorker, between.plugIn)
	const password = "not-to-be-shown"
	output := w.doctor(1, "--database-url", "postgres://slipway:"+password+"@/absent?host="+w.TempDir())
	w.contains("the report", output, "missing  a database that answers", "ok       container.clusters.create")
	equal(w, "the password is shown", strings.Contains(output, password), false)
	w.contains("the report", w.doctor(1, "--database-url", ""), "missing  a database that answers")

	between.setInterceptor(func(_ http.ResponseWriter, r *http.Request) bool { neverAnswer(r); return true })
	w.contains("the report", w.doctor(1, "--gke-read-timeout", "100ms"), "unknown  container.clusters.list", "unknown  container.clusters.create")
}

func neverAnswer(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body) // until then the server does not notice that the client has gone
	<-r.Context().Done()
}

func TestDoctorNamesWhatTheDatabasesUserMayNotDo(t *testing.T) {
	w := newWorld(t, withoutWorker)
	admin, user := w.connect(), "guest_"+strings.ToLower(rand.Text())
	defer admin.Close(w.Context())
	_, err := admin.Exec(w.Context(), "CREATE USER "+user+" PASSWORD 'guest'")
	w.must(err)
	defer func() {
		_, err := admin.Exec(w.Context(), "DROP USER "+user)
		w.must(err)
	}()
	asGuest, err := url.Parse(pgtest.New(w, nil))
	w.must(err)
	asGuest.User = url.UserPassword(user, "guest")
	w.contains("the report", w.doctor(1, "--database-url", asGuest.String()), "missing  the extension btree_gist", "CREATE EXTENSION btree_gist", "OWNER TO")
}

func TestDoctorChecksTheCredentials(t *testing.T) {
	w := newWorld(t, withoutWorker)
	w.config.GKE.Simulator = ""
	w.contains("the report", w.doctor(1), "missing  Application Default Credentials", "absent.json", "gcloud auth application-default login")

	// No token is ever given, so doctor stops before any call to Google.
	tokens := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/silent" {
			neverAnswer(r)
		}
		http.Error(reply, `{"error": "invalid_grant"}`, http.StatusBadRequest)
	}))
	defer tokens.Close()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	w.must(err)
	keyFile := func(path string) string {
		content, err := json.Marshal(map[string]string{
			"type": "service_account", "client_email": actingAccount, "token_uri": tokens.URL + path,
			"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})),
		})
		w.must(err)
		file := filepath.Join(w.TempDir(), "key.json")
		w.must(os.WriteFile(file, content, 0o600))
		return file
	}
	w.contains("the report", w.doctorWith(keyFile("/refusing"), 1), "missing  Application Default Credentials", "invalid_grant")
	w.contains("the report", w.doctorWith(keyFile("/silent"), 1, "--gke-read-timeout", "100ms"), "missing  Application Default Credentials", "deadline exceeded")
}

func TestDoctorAndTheServerWarnOfTheConfiguration(t *testing.T) {
	w := newWorld(t, withoutWorker, built, configured("ipPools: [{network: projects/acme-dev/global/networks/default, use: PODS, cidr: 10.128.0.0/11, size: 18}]"))
	const warning = "config.yaml:1: ipPools[0].cidr: the default network's subnets"
	w.contains("the log", w.serverLog(), warning)
	w.contains("the report", w.doctor(0), "warning  the configuration", warning)
	w.contains("the report", w.doctor(0, "--insecure-no-auth=false"), "there is no authentication")
	w.contains("the report on the example", w.doctor(0, "--config", "../../examples/config.yaml"), "ok       the configuration")
	w.contains("the report", w.doctor(1, "--config", "../../examples/quickstart.yaml"), "missing  a configuration that loads", "quickstart.yaml:")
}
