variable "simulator" {
  type        = string
  description = "The simulator's URL, with a final slash."
}

provider "google" {
  project                   = "acme-dev"
  access_token              = "not-a-token"
  container_custom_endpoint = "${var.simulator}v1/"
  compute_custom_endpoint   = "${var.simulator}compute/v1/"
  poll_interval             = "1s"
}

resource "google_container_cluster" "web" {
  name                     = "web"
  location                 = "europe-west1"
  deletion_protection      = false
  initial_node_count       = 1
  remove_default_node_pool = true
  datapath_provider        = "ADVANCED_DATAPATH"
  resource_labels          = { env = "dev" }

  release_channel {
    channel = "REGULAR"
  }
  workload_identity_config {
    workload_pool = "acme-dev.svc.id.goog"
  }
  private_cluster_config {
    enable_private_nodes   = true
    master_ipv4_cidr_block = "172.16.0.16/28"
  }
  maintenance_policy {
    daily_maintenance_window {
      start_time = "03:00"
    }
  }
}

resource "google_container_node_pool" "general" {
  name               = "general"
  cluster            = google_container_cluster.web.id
  initial_node_count = 1

  autoscaling {
    min_node_count = 1
    max_node_count = 4
  }
  node_config {
    machine_type = "n2-standard-4"
    labels       = { tier = "general" }
  }
}

resource "google_container_node_pool" "batch" {
  name       = "batch"
  cluster    = google_container_cluster.web.id
  node_count = 2

  node_config {
    spot = true
    taint {
      key    = "batch"
      value  = "true"
      effect = "NO_SCHEDULE"
    }
  }
}
