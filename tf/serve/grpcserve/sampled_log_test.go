package grpcserve

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/tflow-go/tflow/internal/codec/servingpb"
	"github.com/tflow-go/tflow/tf/example"
)

func TestAReloadTurnsSampledLogsOnAndOff(t *testing.T) {
	built, dir := builtModel(t), t.TempDir()
	server := loadServer(t, nil, built)
	c := start(t, server, Options{EnableReloadConfigRequest: true})
	const request = `tasks {model_spec {name: "built" signature_name: "classify"} method_name: "tensorflow/serving/classify"}
		tasks {model_spec {name: "built" signature_name: "serving_default"} method_name: "tensorflow/serving/regress"}` + twoExamples
	var reply proto.Message
	for _, logging := range []string{fmt.Sprintf(`logging_config {log_collector_config {filename_prefix: "%s/"} sampling_config {sampling_rate: 1}}`, dir), ""} {
		c.expect("HandleReloadConfigRequest", fmt.Sprintf(`config {model_config_list {config {name: "built" base_path: %q %s}}}`, built.BasePath, logging), `status {}`)
		var err error
		reply, err = c.call("MultiInference", request)
		require.NoError(t, err)
	}
	require.NoError(t, server.Close())

	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	require.Len(t, paths, 1)
	file, err := os.Open(paths[0])
	require.NoError(t, err)
	defer file.Close()
	var logs []*servingpb.MultiInferenceLog
	for record, err := range example.NewReader(file).All() {
		require.NoError(t, err)
		var log servingpb.PredictionLog
		require.NoError(t, proto.Unmarshal(record, &log))
		logs = append(logs, log.GetMultiInferenceLog())
	}
	require.Len(t, logs, 1)
	assert.True(t, proto.Equal(parse(t, logs[0].GetRequest(), request), logs[0].GetRequest()), "%v", logs[0].GetRequest())
	assert.True(t, proto.Equal(reply, logs[0].GetResponse()), "%v", logs[0].GetResponse())
}
