// Command protos generates Go types from a FileDescriptorSet of TensorFlow's
// schemas, read from standard input, into the folder given as its argument.
//
// Every proto package and file path gains a "tflow" prefix. The wire format
// does not change, and a program can link TensorFlow's own protos beside ours.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"

	gengo "google.golang.org/protobuf/cmd/protoc-gen-go/internal_gengo"
	"google.golang.org/protobuf/compiler/protogen"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const importRoot = "github.com/tflow-go/tflow/third_party/"

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: protos THIRD_PARTY_DIR < descriptors")
	}
	if err := generate(os.Stdin, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func generate(descriptors io.Reader, out string) error {
	data, err := io.ReadAll(descriptors)
	if err != nil {
		return err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		return err
	}
	request := &pluginpb.CodeGeneratorRequest{ProtoFile: set.File}
	for _, file := range set.File {
		if !isWellKnown(file.GetName()) {
			rename(file)
			request.FileToGenerate = append(request.FileToGenerate, file.GetName())
		}
	}
	plugin, err := protogen.Options{}.New(request)
	if err != nil {
		return err
	}
	for _, file := range plugin.Files {
		if file.Generate {
			gengo.GenerateFile(plugin, file)
		}
	}
	response := plugin.Response()
	if response.Error != nil {
		return errors.New(response.GetError())
	}
	return write(response.File, out)
}

func write(files []*pluginpb.CodeGeneratorResponse_File, out string) error {
	written := map[string]bool{}
	for _, file := range files {
		name := filepath.Join(out, strings.TrimPrefix(file.GetName(), importRoot))
		if written[name] {
			return fmt.Errorf("two schemas would be written to %s", name)
		}
		written[name] = true
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(name, []byte(file.GetContent()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func isWellKnown(file string) bool { return strings.HasPrefix(file, "google/") }

// goPackage keeps the profiler's schemas out of programs that only serve models.
func goPackage(file *descriptorpb.FileDescriptorProto) string {
	switch file.GetPackage() {
	case "tensorflow.tfprof":
		return "tfprofpb"
	case "tensorflow.profiler":
		return "xplanepb"
	}
	return "tfpb"
}

func rename(file *descriptorpb.FileDescriptorProto) {
	file.Options = &descriptorpb.FileOptions{GoPackage: proto.String(importRoot + goPackage(file))}
	file.Name = proto.String(renamedPath(file.GetName()))
	file.Package = proto.String("tflow." + file.GetPackage())
	file.Service = nil
	for i, dependency := range file.Dependency {
		file.Dependency[i] = renamedPath(dependency)
	}
	renameFieldTypes(file.MessageType)
}

func renamedPath(file string) string {
	switch {
	case isWellKnown(file):
		return file
	case strings.HasPrefix(file, "tensorflow/"):
		return "tflow/" + file
	}
	// TSL repeats some of TensorFlow's file names, and the Go files share a folder.
	return path.Join("tflow", path.Dir(file), "tsl_"+path.Base(file))
}

func renameFieldTypes(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.Field {
			if name := field.GetTypeName(); name != "" && !strings.HasPrefix(name, ".google.") {
				field.TypeName = proto.String(".tflow" + name)
			}
		}
		renameFieldTypes(message.NestedType)
	}
}
