// Command goclient creates a cluster and waits until it runs.
// Start `make dev` first, then: go run ./examples/goclient
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func main() {
	server := flag.String("server", client.DefaultServer, "the server's gRPC address")
	flag.Parse()
	ctx := context.Background()
	c, err := client.New(*server, client.Options{Token: os.Getenv("SLIPWAY_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	operation, err := c.Clusters.CreateCluster(ctx, &slipwayv1.CreateClusterRequest{
		Parent: "projects/demo/locations/europe-west1", ClusterId: "from-go",
		Cluster: &slipwayv1.Cluster{Spec: &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{NetworkPolicy: new(true)}}},
	})
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := c.Wait(ctx, operation, func(m *slipwayv1.OperationMetadata) { log.Printf("%d%%", m.GetProgressPercent()) })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s is %s at %s\n", cluster.GetName(), cluster.GetState(), cluster.GetStatus().GetEndpoint())
}
