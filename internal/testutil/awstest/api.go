package awstest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"
)

// Object is a JSON request body.
type Object = map[string]any

// WithAccount returns a copy of s whose requests go to the account accountID.
func (s *Server) WithAccount(accountID string) *Server {
	accountServer := *s
	accountServer.accountID = accountID
	return &accountServer
}

// sendRequest makes an unsigned request. Moto reads the service and region from the Authorization header and does not verify it.
func (s *Server) sendRequest(service, method, path, body string, header http.Header) (status int, responseBody string) {
	s.tb.Helper()
	request, err := http.NewRequestWithContext(s.tb.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.tb, err)
	request.Header = header
	request.Header.Set("X-Moto-Account-Id", s.accountID)
	request.Header.Set("Authorization", fmt.Sprintf(
		"AWS4-HMAC-SHA256 Credential=%s/20270101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", accessKeyID, Region, service))
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.tb, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	require.NoError(s.tb, err)
	return response.StatusCode, string(content)
}

// GetResource returns the resource at path of a REST API such as "s3" or "lambda", and whether it exists.
func (s *Server) GetResource(service, path string) (body string, exists bool) {
	s.tb.Helper()
	status, body := s.sendRequest(service, http.MethodGet, path, "", http.Header{})
	require.Contains(s.tb, []int{http.StatusOK, http.StatusNotFound}, status, "GET %s: %s", path, body)
	return body, status == http.StatusOK
}

// PutS3Resource creates the S3 bucket "/BUCKET" or the object "/BUCKET/KEY" at path.
func (s *Server) PutS3Resource(path, content string) {
	s.tb.Helper()
	status, body := s.sendRequest("s3", http.MethodPut, path, content, http.Header{"Content-Type": {"application/octet-stream"}})
	require.Equal(s.tb, http.StatusOK, status, "PUT %s: %s", path, body)
}

// CallJSON calls action on the service "dynamodb", "sqs" or "ssm", and returns the JSON response.
func (s *Server) CallJSON(service, action string, input Object) string {
	s.tb.Helper()
	prefix := map[string]string{"dynamodb": "DynamoDB_20120810", "sqs": "AmazonSQS", "ssm": "AmazonSSM"}[service]
	encoded, err := json.Marshal(input)
	require.NoError(s.tb, err)
	status, body := s.sendRequest(service, http.MethodPost, "/", string(encoded),
		http.Header{"Content-Type": {"application/x-amz-json-1.0"}, "X-Amz-Target": {prefix + "." + action}})
	require.Equal(s.tb, http.StatusOK, status, "%s %s: %s", service, action, body)
	return body
}

// CallQuery calls a Query API such as "ec2" or "iam" with parameters, which include Action, and returns the XML response.
func (s *Server) CallQuery(service string, parameters url.Values) string {
	s.tb.Helper()
	status, body := s.sendRequest(service, http.MethodPost, "/", parameters.Encode(),
		http.Header{"Content-Type": {"application/x-www-form-urlencoded"}})
	require.Equal(s.tb, http.StatusOK, status, "%s %s: %s", service, parameters.Get("Action"), body)
	return body
}

// GetParameter returns the value of the SSM parameter name, or "" if it does not exist.
func (s *Server) GetParameter(name string) string {
	s.tb.Helper()
	var response struct {
		Parameters []struct {
			Value string `json:"Value"`
		} `json:"Parameters"`
	}
	require.NoError(s.tb, json.Unmarshal([]byte(s.CallJSON("ssm", "GetParameters", Object{"Names": []string{name}})), &response))
	if len(response.Parameters) == 0 {
		return ""
	}
	return response.Parameters[0].Value
}
