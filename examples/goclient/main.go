// Command goclient creates a cluster over gRPC and waits until it runs.
// Start `make dev` first, then: go run ./examples/goclient
package main

import (
	"context"
	"flag"
	"fmt"
	"log"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	slipwayv1 "github.com/slipway/slipway/gen/slipway/v1"
)

func main() {
	server := flag.String("server", "127.0.0.1:9090", "the server's gRPC address")
	flag.Parse()
	if err := run(context.Background(), *server); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, server string) error {
	// In production, use TLS and send a token with grpc.WithPerRPCCredentials.
	conn, err := grpc.NewClient(server, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()

	operation, err := slipwayv1.NewClusterServiceClient(conn).CreateCluster(ctx, &slipwayv1.CreateClusterRequest{
		Parent:    "projects/demo/locations/europe-west1",
		ClusterId: "from-go",
		RequestId: uuid.NewString(), // makes it safe to send again
		Cluster: &slipwayv1.Cluster{Spec: &slipwayv1.ClusterSpec{
			Networking: &slipwayv1.Networking{NetworkPolicy: new(true)},
			NodePools:  []*slipwayv1.NodePool{{Name: "general", MachineType: "e2-standard-4", NodeCount: new(int32(1))}},
		}},
	})
	operations := longrunningpb.NewOperationsClient(conn)
	for err == nil && !operation.GetDone() {
		operation, err = operations.WaitOperation(ctx, &longrunningpb.WaitOperationRequest{Name: operation.GetName()})
	}
	if err != nil {
		return err
	}
	if failure := operation.GetError(); failure != nil {
		return status.ErrorProto(failure)
	}

	var cluster slipwayv1.Cluster
	if err := operation.GetResponse().UnmarshalTo(&cluster); err != nil {
		return err
	}
	fmt.Printf("%s is %s at %s\n", cluster.GetName(), cluster.GetState(), cluster.GetStatus().GetEndpoint())
	return nil
}
