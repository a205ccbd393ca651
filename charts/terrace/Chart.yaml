apiVersion: v2
name: terrace
description: A pull-request bot that plans and applies Terragrunt repositories
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
keywords: [terragrunt, opentofu, terraform, pull-requests]
annotations:
  artifacthub.io/license: Apache-2.0
