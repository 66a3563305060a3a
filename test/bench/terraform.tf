# The same 100 clusters as Slipway is asked for, in the way that the provider's manual recommends.
variable "simulator" {
  type = string
}

provider "google" {
  project                   = "peer"
  access_token              = "not-a-token"
  container_custom_endpoint = "http://${var.simulator}/v1/"
  compute_custom_endpoint   = "http://${var.simulator}/compute/v1/"
  poll_interval             = "1s"
}

resource "google_container_cluster" "all" {
  count                    = 100
  name                     = "c${count.index}"
  location                 = "europe-west1"
  initial_node_count       = 1
  remove_default_node_pool = true
  datapath_provider        = "ADVANCED_DATAPATH"
  resource_labels          = { env = "dev" }
}

resource "google_container_node_pool" "general" {
  count              = 100
  name               = "general"
  cluster            = google_container_cluster.all[count.index].id
  initial_node_count = 1

  autoscaling {
    min_node_count = 1
    max_node_count = 4
  }
  node_config {
    machine_type = "n2-standard-4"
  }
}

resource "google_container_node_pool" "batch" {
  count      = 100
  name       = "batch"
  cluster    = google_container_cluster.all[count.index].id
  node_count = 2

  node_config {
    spot = true
  }
}
