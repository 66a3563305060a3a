# Only for clusters that turn notifications on. Grant it on the topic's project.
title: Slipway notification topics
description: Create the Pub/Sub topic that clusters send notifications to.
stage: GA
includedPermissions:
  - pubsub.topics.get # GetTopic
  - pubsub.topics.create # CreateTopic
