package client_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/slipway/slipway/client"
	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func Example() {
	ctx := context.Background()
	c, err := client.New(cmp.Or(os.Getenv("SLIPWAY_SERVER"), client.DefaultServer), client.Options{Token: os.Getenv("SLIPWAY_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	change, err := c.Plan(ctx, &slipwayv1.UpdateClusterRequest{
		Cluster: &slipwayv1.Cluster{
			Name: "projects/example/locations/europe-west1/clusters/shop",
			Spec: &slipwayv1.ClusterSpec{NodePools: []*slipwayv1.NodePool{{Name: "web", MachineType: "e2-standard-4"}}},
		},
		UpdateMask: client.WholeSpec(),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("new:", change.Current == nil, "impact:", change.Plan.GetImpact())

	operation, err := c.Apply(ctx, change)
	if err != nil {
		log.Fatal(err)
	}
	cluster, err := c.Wait(ctx, operation, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cluster.GetName(), "is", cluster.GetState())
	// Output:
	// new: true impact: IN_PLACE
	// projects/example/locations/europe-west1/clusters/shop is ACTIVE
}

func ExampleError() {
	c, err := client.New(cmp.Or(os.Getenv("SLIPWAY_SERVER"), client.DefaultServer), client.Options{Token: os.Getenv("SLIPWAY_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	_, err = c.Plan(context.Background(), &slipwayv1.UpdateClusterRequest{Cluster: &slipwayv1.Cluster{
		Name: "projects/example/locations/europe-west1/clusters/typo",
		Spec: &slipwayv1.ClusterSpec{Networking: &slipwayv1.Networking{PodCidr: "10.0.0.0/99"}},
	}})
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		for _, v := range refusal.Violations {
			fmt.Println(refusal.Reason, v.Field)
		}
	}
	// Output: INVALID_SPEC spec.networking.podCidr
}

func ExampleClient_ListClusters() {
	c, err := client.New(cmp.Or(os.Getenv("SLIPWAY_SERVER"), client.DefaultServer), client.Options{Token: os.Getenv("SLIPWAY_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for cluster, err := range c.ListClusters(context.Background(), &slipwayv1.ListClustersRequest{Filter: `project = "demo"`}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(cluster.GetName())
	}
	// Output: projects/demo/locations/europe-west1/clusters/quickstart
}

func ExampleClient_FollowEvents() {
	c, err := client.New(cmp.Or(os.Getenv("SLIPWAY_SERVER"), client.DefaultServer), client.Options{Token: os.Getenv("SLIPWAY_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	request := &slipwayv1.ListEventsRequest{Filter: `cluster = "projects/demo/*" AND type = OPERATION_SUCCEEDED`}
	for page, err := range c.FollowEvents(context.Background(), request) {
		if err != nil {
			log.Fatal(err)
		}
		for _, event := range page.GetEvents() {
			fmt.Println(event.GetType(), event.GetCluster())
		}
		break // A service would store page.GetCursor() here, and go on.
	}
	// Output: OPERATION_SUCCEEDED projects/demo/locations/europe-west1/clusters/quickstart
}
