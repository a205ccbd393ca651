package runner

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFindMissingBackendResource(t *testing.T) {
	t.Parallel()
	const missingTable = "operation error DynamoDB: GetItem, https response error StatusCode: 400,\n" +
		"ResourceNotFoundException: Requested resource not found"
	const missingGCSBucket = "storage: bucket doesn't exist: googleapi: Error 404: The specified bucket does not exist., notFound"
	const missingContainer = "GET https://acme.blob.core.windows.net/state\nRESPONSE 404\nERROR CODE: ContainerNotFound"
	const listError = "Error: Failed to get existing workspaces: "
	for output, expected := range map[string]string{
		"Error: Failed to get existing workspaces: S3 bucket does not exist.":                    "state bucket",
		`Error: Failed to get existing workspaces: S3 bucket "acme" does not exist.`:             "state bucket",
		"Error: Error acquiring the state lock\n\nError message: " + missingTable:                "state lock table",
		"Error: reading item: " + missingTable + "\n\n  with aws_dynamodb_table_item.this,":      "",
		"Error: Read failed\n\n  with data.terraform_remote_state.a,\nS3 bucket does not exist.": "",
		"Error: operation error DynamoDB: PutItem, ConditionalCheckFailedException":              "",
		listError + "querying Cloud Storage failed: " + missingGCSBucket:                         "state bucket",
		"Error: Failed to download module\n\n" + missingGCSBucket:                                "",
		listError + "error listing blobs: " + missingContainer:                                   "state container",
		"Error: Failed to download module\n\n" + missingContainer:                                "",
		"Error refreshing state: operation error S3: HeadObject, StatusCode: 403":                "",
	} {
		assert.Equal(t, expected, findMissingBackendResource(output), output)
	}
}
