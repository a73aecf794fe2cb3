#include <utility>

#include "device/handles.h"

namespace {

keel_device_fields Fields(const Name& name) {
  keel_device_fields fields{};
  EXPECT_OK(keel_device_name_fields(name.get(), &fields));
  return fields;
}

keel_status TryParse(const std::string& text) {
  keel_device_name* name = nullptr;
  const keel_status status = keel_device_name_parse(text.c_str(), &name);
  EXPECT_EQ(name == nullptr, status != KEEL_OK);
  keel_device_name_free(name);
  return status;
}

// The canonical string of the merge, or the message of the clash.
std::string Merge(const char* a, const char* b, bool soft) {
  keel_device_name* merged = nullptr;
  const keel_status status = keel_device_name_merge(Parse(a).get(), Parse(b).get(), soft, &merged);
  if (status == KEEL_OK) return Canonical(Name(merged).get());
  EXPECT_EQ(status, KEEL_ERROR_CONFLICT);
  EXPECT_EQ(merged, nullptr);
  return keel_last_error();
}

TEST(DeviceName, GivesItsFields) {
  const Name name = Parse("/device:GPU:3/task:2/job:a_job_with_a_long_name/replica:1");
  const keel_device_fields fields = Fields(name);
  EXPECT_STREQ(fields.job, "a_job_with_a_long_name");
  EXPECT_EQ(fields.replica, 1);
  EXPECT_EQ(fields.task, 2);
  EXPECT_STREQ(fields.type, "GPU");
  EXPECT_EQ(fields.index, 3);
  EXPECT_EQ(Canonical(name.get()), "/job:a_job_with_a_long_name/replica:1/task:2/device:GPU:3");
}

TEST(DeviceName, MarksUnsetFields) {
  for (const char* text : {"", "/", " ", "/job:*/replica:*/task:*/device:*:*"}) {
    const keel_device_fields fields = Fields(Parse(text));
    EXPECT_EQ(fields.job, nullptr);
    EXPECT_EQ(fields.type, nullptr);
    EXPECT_EQ(fields.replica, -1);
    EXPECT_EQ(fields.task, -1);
    EXPECT_EQ(fields.index, -1);
  }
}

TEST(DeviceName, OnlyCpuAndGpuHaveAClass) {
  EXPECT_EQ(Fields(Parse("/cpu:0")).device_class, KEEL_DEVICE_CLASS_CPU);
  EXPECT_EQ(Fields(Parse("/device:gpu")).device_class, KEEL_DEVICE_CLASS_GPU);
  for (const char* text : {"/device:XLA_GPU:0", "/device:GPUS:0", "/device:cuda:0", "/job:GPU"}) {
    EXPECT_EQ(Fields(Parse(text)).device_class, KEEL_DEVICE_CLASS_UNKNOWN) << text;
  }
}

TEST(DeviceName, ReadsWhatPeopleType) {
  for (const char* text : {"GPU:1", "gpu:1", "/Gpu:1", "cuda:1", "CUDA:1", "/device:gpu:1",
                           "/device/GPU:1", "device:GPU:1", "/gpu:1/", " /gpu:1\r\n", "/gpu: 1",
                           "\u00a0gpu:\u00a01\u00a0", "/physical_device:GPU:1", "/gpu:01"}) {
    EXPECT_EQ(Canonical(Parse(text).get()), "/device:GPU:1") << text;
  }
  for (const char* text : {"gpu", "/GPU", "cuda", "gpu:*", "/gpu/"}) {
    EXPECT_EQ(Canonical(Parse(text).get()), "/device:GPU:*") << text;
  }
  EXPECT_EQ(Canonical(Parse("job:a/xla_cpu:0").get()), "/job:a/device:XLA_CPU:0");
  EXPECT_EQ(Canonical(Parse("/device:tpu:0").get()), "/device:tpu:0");
}

TEST(DeviceName, APartMayRepeatOrFillInAField) {
  EXPECT_EQ(Canonical(Parse("/job:a/gpu:0/job:a/device:GPU:00").get()), "/job:a/device:GPU:0");
  EXPECT_EQ(Canonical(Parse("/job:*/gpu:*/job:a/gpu:2").get()), "/job:a/device:GPU:2");
}

TEST(DeviceName, RefusalsSayWhereAndWhy) {
  const std::pair<const char*, const char*> refusals[] = {
      {"/gpu:2147483648", "byte 5: the number is above 2147483647"},
      {"  /task:99999999999999999999999", "byte 8: the number is above"},
      {"/gpu:0/cpu:0", "byte 7: this part contradicts the earlier type, GPU"},
      {"/gpu:1/device:GPU", "byte 7: this part contradicts the earlier index, 1"},
      {"/job:a/job:*", "byte 7: this part contradicts the earlier job, a"},
      {"/job:tpu-worker", "byte 8: found '-'"},
      {"/job:\u00e9", "byte 5: found '\u00e9', expected a job name"},
      {"/gpu: ", "byte 5: the name ends, expected digits or *"},
      {"/task:-1", "byte 6: found '-'"},
      {"/gpu:0//", "byte 7: found '/'"},
      {"//", "byte 1: found '/'"},
      {"/job:a/tsak:0", "byte 7: did you mean \"task:\"?"},
      {"/Replica:0", "byte 1: did you mean \"replica:\"?"},
      {"/worker", "byte 1: expected a part"},
      {"/gpu:\xff", "not UTF-8 at byte 5"},
  };
  for (const auto& [text, fragment] : refusals) {
    EXPECT_FAILS(TryParse(text), KEEL_ERROR_ARGUMENT, fragment);
  }
}

TEST(DeviceName, HoldsWordsOfAnyLengthUpTo4KiB) {
  for (std::string job = "j"; job.size() < 40; job += char('a' + job.size() % 26)) {
    EXPECT_EQ(Fields(Parse("/job:" + job)).job, job);
  }
  const std::string longest = "/job:" + std::string(4091, 'j');
  EXPECT_EQ(Canonical(Parse(longest).get()), longest);
  EXPECT_FAILS(TryParse(longest + "j"), KEEL_ERROR_LIMIT, "4096 bytes");
}

TEST(DeviceName, Relations) {
  const Name any_gpu = Parse("/gpu:*"), gpu = Parse("/job:a/gpu:0"), task = Parse("/task:1");
  EXPECT_TRUE(keel_device_name_is_specification(any_gpu.get(), gpu.get()));
  EXPECT_FALSE(keel_device_name_is_specification(gpu.get(), any_gpu.get()));
  EXPECT_FALSE(keel_device_name_is_specification(task.get(), gpu.get()));
  EXPECT_TRUE(keel_device_name_is_compatible(task.get(), gpu.get()));
  EXPECT_FALSE(keel_device_name_is_compatible(Parse("/job:A").get(), gpu.get()));
}

TEST(DeviceName, Merges) {
  const std::string clash = "cannot merge device names: ";
  EXPECT_EQ(Merge("/job:a/gpu:*", "/task:1/device:*:2", false), "/job:a/task:1/device:GPU:2");
  EXPECT_EQ(Merge("/job:a/gpu:0", "/cpu:0", true), "/job:a");
  EXPECT_EQ(Merge("/job:a/gpu:0", "/gpu:1", true), "/job:a/device:GPU:*");
  EXPECT_EQ(Merge("/gpu:0", "/cpu:1", false),
            clash + "the type is GPU in one and CPU in the other");
  EXPECT_EQ(Merge("/task:0/gpu:0", "/task:1/cpu:0", true),
            clash + "the task is 0 in one and 1 in the other");
}

TEST(DeviceName, RefusesNull) {
  const Name owned = Parse("/");
  const keel_device_name* name = owned.get();
  keel_device_name* out = nullptr;
  keel_device_fields fields;
  char* text = nullptr;
  EXPECT_FAILS(keel_device_name_parse(nullptr, &out), KEEL_ERROR_ARGUMENT, "text is NULL");
  EXPECT_FAILS(keel_device_name_parse("/", nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_FAILS(keel_device_name_fields(nullptr, &fields), KEEL_ERROR_ARGUMENT, "name is NULL");
  EXPECT_FAILS(keel_device_name_fields(name, nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_FAILS(keel_device_name_to_string(nullptr, &text), KEEL_ERROR_ARGUMENT, "name is NULL");
  EXPECT_FAILS(keel_device_name_to_string(name, nullptr), KEEL_ERROR_ARGUMENT, "out is NULL");
  EXPECT_FAILS(keel_device_name_merge(nullptr, name, true, &out), KEEL_ERROR_ARGUMENT, "a is NULL");
  EXPECT_FAILS(keel_device_name_merge(name, nullptr, true, &out), KEEL_ERROR_ARGUMENT, "b is NULL");
  EXPECT_FAILS(keel_device_name_merge(name, name, true, nullptr), KEEL_ERROR_ARGUMENT, "out is");
  for (auto relation : {keel_device_name_is_specification, keel_device_name_is_compatible}) {
    EXPECT_FALSE(relation(nullptr, name));
    EXPECT_FALSE(relation(name, nullptr));
  }
  EXPECT_EQ(out, nullptr);
  EXPECT_EQ(text, nullptr);
  keel_device_name_free(nullptr);
}

}  // namespace
