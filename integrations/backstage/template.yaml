# The projects and classes are those of Slipway's examples/config.yaml. Put in your own.
apiVersion: scaffolder.backstage.io/v1beta3
kind: Template
metadata:
  name: slipway-cluster
  title: GKE cluster
  description: Get a Kubernetes cluster from Slipway, and follow it until it is ready
spec:
  type: infrastructure
  owner: group:default/platform
  parameters:
    - title: The cluster
      required: [name, class, project, location]
      properties:
        name:
          title: Name
          description: Lower-case letters, digits and hyphens.
          type: string
          ui:autofocus: true
        class:
          title: Class
          type: string
          enum: [sandbox, production]
          default: sandbox
        project:
          title: Project
          type: string
          enum: [acme-dev, acme-prod]
          default: acme-dev
        location:
          title: Region
          type: string
          enum: [europe-west1, us-central1]
          default: europe-west1
    - title: Options
      properties:
        team:
          title: Team
          description: Needed only if you are in several.
          type: string
        ttl:
          title: Delete it after
          description: Such as 8h. Empty keeps it.
          type: string
        description:
          title: What it is for
          type: string
  steps:
    - id: plan
      name: Plan the cluster
      action: slipway:cluster:plan
      input:
        project: ${{ parameters.project }}
        location: ${{ parameters.location }}
        name: ${{ parameters.name }}
        class: ${{ parameters.class }}
        team: ${{ parameters.team }}
        ttl: ${{ parameters.ttl }}
        spec:
          description: ${{ parameters.description }}
    - id: create
      name: Create the cluster
      action: slipway:cluster:create
      input:
        project: ${{ parameters.project }}
        location: ${{ parameters.location }}
        name: ${{ parameters.name }}
        class: ${{ parameters.class }}
        team: ${{ parameters.team }}
        ttl: ${{ parameters.ttl }}
        spec:
          description: ${{ parameters.description }}
        planDigest: ${{ steps.plan.output.digest }}
  output:
    text:
      - title: Result
        content: ${{ steps.create.output.message }}
    links:
      - if: ${{ steps.create.output.state == 'succeeded' }}
        title: Open the cluster
        url: ${{ steps.create.output.clusterUrl }}
      - if: ${{ steps.create.output.state == 'held' }}
        title: Follow or approve the request
        url: ${{ steps.create.output.consoleUrl }}
