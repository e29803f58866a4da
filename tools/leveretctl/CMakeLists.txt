find_package(CURL REQUIRED)
find_library(RABBITMQ_C rabbitmq REQUIRED)

add_executable(leveretctl
  address.cpp
  amqp_link.cpp
  api_client.cpp
  commands/audit.cpp
  commands/cluster.cpp
  commands/consume.cpp
  commands/dumps.cpp
  commands/explain.cpp
  commands/exports.cpp
  commands/failed_jobs.cpp
  commands/last_values.cpp
  commands/migrate.cpp
  commands/objects.cpp
  commands/publish.cpp
  commands/queues.cpp
  commands/shovel.cpp
  commands/status.cpp
  commands/tenants.cpp
  commands/token.cpp
  commands/trace.cpp
  commands/work.cpp
  commands/worker_options.cpp
  commands/workers.cpp
  context.cpp
  fields.cpp
  http_client.cpp
  lines.cpp
  main.cpp
  moving/bookmark.cpp
  moving/cache_copy.cpp
  moving/differences.cpp
  moving/dump_file.cpp
  moving/dump_line.cpp
  moving/migrate_queues.cpp
  moving/migrate_values.cpp
  moving/migration_plan.cpp
  moving/probes.cpp
  moving/queue_reader.cpp
  moving/sender.cpp
  moving/shovel.cpp
  moving/shovel_definitions.cpp
  moving/target.cpp
  output.cpp
  stream_reading.cpp
  times.cpp
  tls.cpp
  waiting.cpp
  worker/command_handler.cpp
  worker/control.cpp
  worker/error_output.cpp
  worker/http_handler.cpp
  worker/intake.cpp
  worker/job_pool.cpp
  worker/settings.cpp
  worker/worker.cpp)
target_link_libraries(leveretctl PRIVATE
  leveret_common leveret_protocol Boost::json Boost::url CLI11::CLI11 CURL::libcurl OpenSSL::SSL Threads::Threads ${RABBITMQ_C})
# It spends its time waiting, and full optimisation would double the time to build it.
target_compile_options(leveretctl PRIVATE -O1)
# Since 0.12, rabbitmq-c warns against the only names that its headers have on Debian 12.
target_compile_options(leveretctl PRIVATE -Wno-cpp)
