package inspect

import (
	"fmt"
	"net/netip"
	"strings"
)

// allowEgress returns the advice to add an egress rule, with its lines.
func allowEgress(peer string, ports ...port) string {
	entries := make([]string, len(ports))
	for i, p := range ports {
		entries[i] = fmt.Sprintf("{protocol: %s, port: %d}", p.protocol, p.number)
	}
	advice, joined := "Add under its spec.egress:\n", strings.Join(entries, ", ")
	if peer == "" {
		return advice + "- ports: [" + joined + "]"
	}
	return advice + "- to:\n  - " + peer + "\n  ports: [" + joined + "]"
}

// blockPeer returns no peer for an unknown address, which opens the ports to every one.
func blockPeer(addresses []netip.Prefix) string {
	if len(addresses) == 0 {
		return ""
	}
	return "ipBlock: {cidr: " + addresses[0].String() + "}"
}

func selectorPeer(namespace, podLabel string) string {
	return "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + namespace + "}}\n    podSelector: {matchLabels: {" + podLabel + "}}"
}
