// Command generated creates a cluster through a client that oapi-codegen has put beside this file.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path"
)

func main() {
	ctx := context.Background()
	c, err := NewClientWithResponses(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	const project, location, id = "demo", "europe-west1", "generated"
	refused, err := c.CreateClusterWithResponse(ctx, project, location, &CreateClusterParams{}, Cluster{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(*refused.JSONDefault.Error.Status)

	created, err := c.CreateClusterWithResponse(ctx, project, location, &CreateClusterParams{ClusterId: new(id)}, Cluster{
		Spec: &ClusterSpec{NodePools: &[]NodePool{{Name: new("web"), NodeCount: new(int32(1))}}},
	})
	if err != nil || created.JSON200 == nil {
		log.Fatalf("%v %s", err, created.Body)
	}
	operation := created.JSON200
	for operation.Done == nil || !*operation.Done {
		waited, err := c.WaitOperationWithResponse(ctx, path.Base(*operation.Name), OperationsWaitOperationBody{})
		if err != nil {
			log.Fatal(err)
		}
		operation = waited.JSON200
	}
	fmt.Println(*operation.Metadata.Verb, *operation.Response.Name, *operation.Response.State)

	// What was read can be sent back.
	plan, err := c.PlanClusterWithResponse(ctx, project, location, id, &PlanClusterParams{UpdateMask: new("*")}, *operation.Response)
	if err != nil || plan.JSON200 == nil {
		log.Fatalf("%v %s", err, plan.Body)
	}
	fmt.Println("steps:", plan.JSON200.Steps != nil && len(*plan.JSON200.Steps) > 0)
}
