{# `settings` are those that the materialisation obeys, beside the ones that dbt itself does. Any other is refused. #}
{% macro tarn_start(settings) %}
  {% for option in adapter.settings_beyond(model.config, settings) if flags.WHICH != "clone" %}
    {{ exceptions.raise_compiler_error("dbt-tarn does not support the setting " ~ option ~ " on this model; remove it, or move it under meta") }}
  {% endfor %}
  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks) }}
  {% if config.get("sql_header") %} {% do run_query(config.get("sql_header")) %} {% endif %}
{% endmacro %}

{% macro tarn_finish(kind) %}
  {% set target = this.incorporate(type=kind) %}
  {% do apply_grants(target, config.get("grants"), should_revoke=true) %}
  {% do persist_docs(target, model) %}
  {{ run_hooks(post_hooks) }}
  {{ run_hooks(post_hooks, inside_transaction=false) }}
  {{ return({"relations": [target]}) }}
{% endmacro %}

{% macro tarn_build(kind, statement_sql) %}
  {% set existing = load_cached_relation(this) %}
  {% if existing and existing.type != kind %} {% do adapter.drop_relation(existing) %} {% endif %}
  {% call statement("main") %} {{ statement_sql }} {% endcall %}
  {{ return(tarn_finish(kind)) }}
{% endmacro %}

{% macro tarn_layout_settings() %}{{ return(["partitioned_by", "partition_by", "sorted_by"]) }}{% endmacro %}

{% materialization view, adapter="tarn" %}
  {% do tarn_start([]) %}
  {{ return(tarn_build("view", create_view_as(this, sql))) }}
{% endmaterialization %}

{% materialization table, adapter="tarn" %}
  {% do tarn_start(tarn_layout_settings()) %}
  {{ return(tarn_build("table", create_table_as(false, this, sql))) }}
{% endmaterialization %}

{% materialization incremental, adapter="tarn" %}
  {% set strategy = config.get("incremental_strategy") or "merge" %}
  {% if strategy not in adapter.valid_incremental_strategies() %}
    {{ exceptions.raise_compiler_error("dbt-tarn has no incremental_strategy " ~ strategy ~ "; use one of " ~ adapter.valid_incremental_strategies() | join(", ")) }}
  {% endif %}
  {% set on_match = ["merge_update_columns", "merge_exclude_columns"] if strategy in ["merge", "append"] else [] %}
  {% set predicates = ["incremental_predicates", "predicates"] if strategy in ["merge", "delete+insert"] else [] %}
  {% do tarn_start(tarn_layout_settings() + on_match + predicates) %}
  {{ return(tarn_build("table", tarn_increment(strategy, sql) if is_incremental() else create_table_as(false, this, sql))) }}
{% endmaterialization %}

{# The view keeps a checksum of its definition. A run that has the same one only refreshes it. #}
{% materialization materialized_view, adapter="tarn" %}
  {% do tarn_start(tarn_layout_settings() + ["target_lag"]) %}
  {% if config.get("contract").enforced %} {% do get_assert_columns_equivalent(sql) %} {% endif %}
  {% set lag = ", target_lag = " ~ adapter.literal(config.get("target_lag") | string) if config.get("target_lag") else "" %}
  {% set checksum = local_md5([sql, tarn_layout() | trim, lag, adapter.get_column_schema_from_query(sql) | map(attribute="dtype") | list] | string) %}
  {% set existing = load_cached_relation(this) %}
  {% set keeps = existing and existing.is_materialized_view and not should_full_refresh() %}
  {% if keeps and checksum not in run_query("show tblproperties " ~ this).columns[1].values() %}
    {% set on_change = config.get("on_configuration_change") %}
    {% set message = "the definition of " ~ this ~ " has changed, and on_configuration_change is " ~ on_change ~ "; run with --full-refresh" %}
    {% if on_change == "fail" %} {{ exceptions.raise_fail_fast_error(message) }} {% endif %}
    {% if on_change == "continue" %} {{ exceptions.warn(message) }} {% endif %}
    {% set keeps = on_change == "continue" %}
  {% endif %}
  {% set build %}
    {% if keeps %}
      refresh materialized view {{ this }}
    {% else %}
      create or replace materialized view {{ this }} {{ tarn_layout() }} with ('dbt.checksum' = '{{ checksum }}'{{ lag }}) as {{ sql }}
    {% endif %}
  {% endset %}
  {{ return(tarn_build("materialized_view", build)) }}
{% endmaterialization %}

{# Readers see the old rows until all the new ones are in. #}
{% materialization seed, adapter="tarn" %}
  {% set existing = load_cached_relation(this) %}
  {% if existing and not existing.is_table %}
    {{ exceptions.raise_compiler_error("cannot seed " ~ this ~ ", since it is a view; drop it, or rename the seed") }}
  {% endif %}
  {% set seed = load_agate_table() %}
  {% do store_result("agate_table", response="OK", agate_table=seed) %}
  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks) }}
  {% set preparation %}
    begin;
    {% if existing and not should_full_refresh() %}
      truncate {{ this }}
    {% else %}
      create or replace table {{ this }} (
      {% for name in seed.column_names %}
        {{ adapter.quote_seed_column(name | string, config.get("quote_columns")) }}
        {{ config.get("column_types").get(name) or adapter.convert_type(seed, loop.index0) }}{{ "," if not loop.last }}
      {% endfor %}) {{ tarn_layout() }}
    {% endif %}
  {% endset %}
  {% set insert %}
    insert into {{ this }} ({{ get_seed_column_quoted_csv(model, seed.column_names) }})
    values ({{ (["?"] * seed.column_names | length) | join(", ") }})
  {% endset %}
  {% do run_query(preparation) %}
  {% do adapter.insert_seed(insert, seed) %}
  {% do run_query("commit") %}
  {% set verb = "CREATE" if should_full_refresh() else "INSERT" %}
  {% call noop_statement("main", verb ~ " " ~ seed.rows | length, verb, seed.rows | length) %}
    {{ get_csv_sql(preparation, insert) }}; commit
  {% endcall %}
  {{ return(tarn_finish("table")) }}
{% endmaterialization %}
