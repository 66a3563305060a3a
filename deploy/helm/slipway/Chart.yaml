apiVersion: v2
name: slipway
description: GKE clusters through an API
type: application
version: 0.1.0
# For the preStop hook that sleeps: the image has no shell.
kubeVersion: ">=1.30.0-0"
