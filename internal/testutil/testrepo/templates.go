package testrepo

const rootConfig = `locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

inputs = {
  env  = local.env.name
  tags = yamldecode(file("${get_parent_terragrunt_dir()}/tags.yaml"))
}

remote_state {
  backend = %q
  config = {
    %s
  }
  generate = {
    path      = "backend.tf"
    if_exists = "overwrite"
  }
}
`

const unitTemplate = `include "root" {
  path = find_in_parent_folders("root.hcl")
}

terraform {
  source = "${get_repo_root()}/modules//%s"
}

%sinputs = {
  %s
}
`

const sharedVariables = `variable "env" { type = string }
variable "tags" { type = map(string) }
`

const networkModule = `variable "cidr" { type = string }

resource "terraform_data" "network" {
  input            = var.tags
  triggers_replace = var.cidr
}

output "cidr" { value = var.cidr }
output "id" { value = terraform_data.network.id }
`

const databaseModule = `variable "network_id" { type = string }
variable "size" { type = string }

resource "terraform_data" "database" {
  input = {
    network = var.network_id
    size    = var.size
    tags    = var.tags
  }
}

output "host" { value = "db-${var.size}.${var.env}.internal" }
output "network_id" { value = var.network_id }
`

const appModule = `variable "allowed_cidr" { type = string }
variable "database_host" { type = string }
variable "name" { type = string }
variable "replicas" { type = number }

module "label" {
  source = "../label"
  parts  = [var.env, var.name]
}

resource "terraform_data" "app" {
  count = var.replicas

  input = {
    cidr = var.allowed_cidr
    db   = var.database_host
    name = module.label.name
    tags = var.tags
  }
}

output "allowed_cidr" { value = var.allowed_cidr }
output "database_host" { value = var.database_host }
`

const labelModule = `variable "parts" { type = list(string) }

output "name" { value = join("-", var.parts) }
`

var providerResources = map[string]string{
	"null":   `resource "null_resource" "extra" {}`,
	"random": `resource "random_id" "extra" { byte_length = 4 }`,
	"tls":    `resource "tls_private_key" "extra" { algorithm = "ED25519" }`,
}
