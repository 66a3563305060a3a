package gkesim_test

import (
	"testing"

	"github.com/slipway/slipway/internal/gkesim"
)

const googleAccess = "controlPlaneEndpointsConfig.ipEndpointsConfig.authorizedNetworksConfig.gcpPublicCidrsAccessEnabled="

func restrict(fields string) string {
	return `"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"authorizedNetworksConfig": {"enabled": true` + fields + `}}}`
}

const withoutGoogle = `, "gcpPublicCidrsAccessEnabled": false`

func TestGoogleCloudIsAdmittedUntilRefused(t *testing.T) {
	for name, fields := range map[string]string{"open": ``, "restricted": authorized("10.0.0.0/8", 1)} {
		t.Run(name, func(t *testing.T) {
			w := start(t, gkesim.Options{})
			w.create(fields)
			w.reads(googleAccess + "true")
			for _, step := range [][2]string{{``, "true"}, {withoutGoogle, "false"}, {``, "false"}} {
				w.succeeds(w.update(restrict(step[0])))
				w.reads(googleAccess + step[1])
			}
		})
	}
}

func TestGoogleCloudCanBeRefusedAtCreation(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(`"masterAuthorizedNetworksConfig": {"enabled": true` + withoutGoogle + `}`)
	w.reads(googleAccess + "false")
}

func TestLegacyPublicClusterAlwaysAdmitsGoogleCloud(t *testing.T) {
	w := start(t, gkesim.Options{})
	must(t, w.PutCluster(web, w.cluster(`"endpoint": "198.51.100.7"`)))
	w.succeeds(w.update(restrict(``)))
	w.reads("endpoint=198.51.100.7", "privateClusterConfig.privateEndpoint=", googleAccess)
	_, err := w.update(restrict(withoutGoogle))
	w.refusedBy("gcp-public-cidrs-legacy", err)
}

func TestDNSOnlyClusterIsNotLegacy(t *testing.T) {
	w := start(t, gkesim.Options{})
	w.create(`"controlPlaneEndpointsConfig": {"ipEndpointsConfig": {"enabled": false}}`)
	w.reads("privateClusterConfig.privateEndpoint=")
	w.succeeds(w.update(`"desiredControlPlaneEndpointsConfig": {"ipEndpointsConfig": {"enabled": true, ` +
		`"authorizedNetworksConfig": {"enabled": true` + withoutGoogle + `}}}`))
	w.reads(googleAccess+"false", "privateClusterConfig.privateEndpoint=10.128.0.2")
}
