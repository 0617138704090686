package grpcserve

import (
	"path"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	alphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/tflow-go/tflow/tf/serve/internal/rpc"
)

// Our copies of the schemas have these prefixes, so that a program can link the originals too.
const (
	namePrefix = "tflow."
	pathPrefix = "tflow/"
)

// registerReflection adds both versions of the service, since clients are split between them.
func registerReflection(registrar *grpc.Server) {
	// The schemas are built at first use, when every service has been registered.
	schemas := resolver(sync.OnceValues(func() (*protoregistry.Files, error) { return originalSchemas(registrar) }))
	options := reflection.ServerOptions{Services: registrar, DescriptorResolver: schemas}
	if !rpc.HasService(registrar, reflectionpb.ServerReflection_ServiceDesc.ServiceName) {
		reflectionpb.RegisterServerReflectionServer(registrar, reflection.NewServerV1(options))
	}
	if !rpc.HasService(registrar, alphapb.ServerReflection_ServiceDesc.ServiceName) {
		alphapb.RegisterServerReflectionServer(registrar, reflection.NewServer(options))
	}
}

// A resolver looks in the schemas that it returns, and then in those that the program links.
type resolver func() (*protoregistry.Files, error)

func (r resolver) FindFileByPath(name string) (protoreflect.FileDescriptor, error) {
	files, err := r()
	if err != nil {
		return nil, err
	}
	if file, err := files.FindFileByPath(name); err == nil {
		return file, nil
	}
	return protoregistry.GlobalFiles.FindFileByPath(name)
}

func (r resolver) FindDescriptorByName(name protoreflect.FullName) (protoreflect.Descriptor, error) {
	files, err := r()
	if err != nil {
		return nil, err
	}
	if descriptor, err := files.FindDescriptorByName(name); err == nil {
		return descriptor, nil
	}
	return protoregistry.GlobalFiles.FindDescriptorByName(name)
}

// originalSchemas returns our copies of the schemas of registrar's services, under the names that clients know.
func originalSchemas(registrar *grpc.Server) (*protoregistry.Files, error) {
	set, seen := &descriptorpb.FileDescriptorSet{}, map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		set.File = append(set.File, originalFile(file))
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
	}
	for name := range registrar.GetServiceInfo() {
		if service, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(namePrefix + name)); err == nil {
			add(service.ParentFile())
		}
	}
	return protodesc.NewFiles(set)
}

// originalFile undoes the renaming of internal/dev/gen/protos.
func originalFile(descriptor protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto {
	file := protodesc.ToFileDescriptorProto(descriptor)
	name, renamed := strings.CutPrefix(file.GetPackage(), namePrefix)
	if !renamed {
		return file
	}
	file.Package, file.Name, file.Options = &name, proto.String(originalPath(file.GetName())), nil
	if name == "tensorflow.serving" {
		file.Syntax = proto.String("proto3") // Our copies that hold paths are proto2.
	}
	for i, dependency := range file.Dependency {
		file.Dependency[i] = originalPath(dependency)
	}
	restoreFieldTypes(file.MessageType)
	for _, service := range file.Service {
		for _, method := range service.Method {
			restoreType(method.InputType)
			restoreType(method.OutputType)
		}
	}
	return file
}

func originalPath(renamed string) string {
	dir, base := path.Split(strings.TrimPrefix(renamed, pathPrefix))
	return dir + strings.TrimPrefix(base, "tsl_")
}

func restoreFieldTypes(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.Field {
			restoreType(field.TypeName)
		}
		restoreFieldTypes(message.NestedType)
	}
}

func restoreType(name *string) {
	if name != nil && strings.HasPrefix(*name, "."+namePrefix) {
		*name = (*name)[len(namePrefix):]
	}
}
