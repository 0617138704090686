package servingconfig

import (
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// messages gives the fields of TensorFlow Serving's messages, as "[repeated|oneof] type name".
// The text format goes by names, so the numbers do not matter. Maps are spelled
// as lists, which is their text form, so that a repeated key can be seen.
var messages = map[string][]string{
	"ModelServerConfig": {"oneof ModelConfigList model_config_list", "oneof Any custom_model_config"},
	"ModelConfigList":   {"repeated ModelConfig config"},
	"ModelConfig": {
		"string name", "string base_path", "ModelType model_type", "string model_platform",
		"VersionPolicy model_version_policy", "repeated VersionLabel version_labels", "LoggingConfig logging_config",
	},
	"VersionPolicy": {"oneof Latest latest", "oneof All all", "oneof Specific specific"},
	"Latest":        {"uint32 num_versions"},
	"All":           {},
	"Specific":      {"repeated int64 versions"},
	"VersionLabel":  {"string key", "int64 value"},

	"LoggingConfig":         {"LogCollectorConfig log_collector_config", "SamplingConfig sampling_config", "Any custom_logging_config"},
	"LogCollectorConfig":    {"string type", "string filename_prefix"},
	"SamplingConfig":        {"double sampling_rate", "int32 attributes", "repeated PerTaskSamplingConfig per_task_sampling_configs"},
	"PerTaskSamplingConfig": {"string dc", "int32 task_index", "double sampling_rate"},
	"Any":                   {"string type_url", "bytes value"},

	"BatchingParameters": {
		"Int64Value max_batch_size", "Int64Value batch_timeout_micros", "Int64Value max_enqueued_batches",
		"Int64Value num_batch_threads", "StringValue thread_pool_name", "repeated int64 allowed_batch_sizes",
		"bool pad_variable_length_inputs", "BoolValue enable_large_batch_splitting", "Int64Value max_execution_batch_size",
	},
	"Int64Value":  {"int64 value"},
	"StringValue": {"string value"},
	"BoolValue":   {"bool value"},
}

// modelTypes are the values of the enum ModelType, from 0.
var modelTypes = []string{"MODEL_TYPE_UNSPECIFIED", "TENSORFLOW", "OTHER"}

// schema is entered in no registry.
var schema = sync.OnceValues(func() (protoreflect.FileDescriptor, error) {
	enum := &descriptorpb.EnumDescriptorProto{Name: proto.String("ModelType")}
	for i, name := range modelTypes {
		enum.Value = append(enum.Value, &descriptorpb.EnumValueDescriptorProto{Name: &name, Number: proto.Int32(int32(i))})
	}
	file := &descriptorpb.FileDescriptorProto{Name: proto.String("serving.proto"), EnumType: []*descriptorpb.EnumDescriptorProto{enum}}
	for name, fields := range messages {
		file.MessageType = append(file.MessageType, describe(name, fields))
	}
	return protodesc.NewFile(file, nil)
})

func describe(name string, fields []string) *descriptorpb.DescriptorProto {
	message := &descriptorpb.DescriptorProto{Name: &name}
	for i, declaration := range fields {
		words := strings.Fields(declaration)
		kind := words[len(words)-2]
		field := &descriptorpb.FieldDescriptorProto{Name: &words[len(words)-1], Number: proto.Int32(int32(i + 1))}
		if scalar, ok := descriptorpb.FieldDescriptorProto_Type_value["TYPE_"+strings.ToUpper(kind)]; ok {
			field.Type = descriptorpb.FieldDescriptorProto_Type(scalar).Enum()
		} else {
			field.TypeName = &kind
		}
		switch words[0] {
		case "repeated":
			field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		case "oneof":
			message.OneofDecl, field.OneofIndex = []*descriptorpb.OneofDescriptorProto{{Name: proto.String("choice")}}, proto.Int32(0)
		}
		message.Field = append(message.Field, field)
	}
	return message
}
