// Command terraform-provider-slipway is the plugin through which Terraform and OpenTofu use Slipway.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"

	"github.com/slipway/slipway/integrations/terraform/internal/provider"
)

func main() {
	err := providerserver.Serve(context.Background(), provider.New, providerserver.ServeOpts{Address: "slipway.internal/slipway/slipway"})
	if err != nil {
		log.Fatal(err)
	}
}
