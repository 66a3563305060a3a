# A cluster on `make dev`. For another server, set SLIPWAY_SERVER and SLIPWAY_TOKEN.
terraform {
  required_providers {
    slipway = { source = "slipway.internal/slipway/slipway" }
  }
}

variable "disk_size_gb" {
  default = 100
}

variable "max_impact" {
  description = "Set it for one run to allow disruption: -var max_impact=RECREATE_NODES"
  default     = "IN_PLACE"
}

resource "slipway_cluster" "shop" {
  name                = "projects/acme-dev/locations/europe-west1/clusters/shop"
  deletion_protection = false
  max_impact          = var.max_impact

  spec = {
    labels     = { env = "dev" }
    networking = { network_policy = true, private_nodes = true }
    node_pools = [{
      name         = "web"
      machine_type = "n2-standard-4"
      disk_size_gb = var.disk_size_gb
      autoscaling  = { min_nodes = 1, max_nodes = 5 }
      gke          = jsonencode({ config = { gvnic = { enabled = true } } })
    }]
  }
}

output "endpoint" {
  value = slipway_cluster.shop.endpoint
}
