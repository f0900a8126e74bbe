{% macro tarn_build(kind, statement_sql) %}
  {% set target = this.incorporate(type=kind) %}
  {% set existing = load_cached_relation(this) %}
  {% for option in ["grants", "persist_docs"] if config.get(option) %}
    {{ exceptions.raise_compiler_error("dbt-tarn does not support " ~ option ~ "; use a post-hook") }}
  {% endfor %}
  {% if config.get("contract").enforced %}
    {{ exceptions.raise_compiler_error("dbt-tarn does not enforce contracts; use tests") }}
  {% endif %}
  {{ run_hooks(pre_hooks, inside_transaction=false) }}
  {{ run_hooks(pre_hooks) }}
  {% if existing and existing.type != kind %} {% do adapter.drop_relation(existing) %} {% endif %}
  {% call statement("main") %} {{ statement_sql }} {% endcall %}
  {{ run_hooks(post_hooks) }}
  {{ run_hooks(post_hooks, inside_transaction=false) }}
  {{ return({"relations": [target]}) }}
{% endmacro %}

{% materialization view, adapter="tarn" %}
  {{ return(tarn_build("view", "create or replace view " ~ this ~ " as " ~ sql)) }}
{% endmaterialization %}

{% materialization table, adapter="tarn" %}
  {{ return(tarn_build("table", tarn__create_table_as(false, this, sql))) }}
{% endmaterialization %}

{# With a unique_key it merges, and otherwise appends. A column that the table lacks is an error. #}
{% materialization incremental, adapter="tarn" %}
  {% set strategy = config.get("incremental_strategy") or "merge" %}
  {% if strategy not in ["append", "merge"] or config.get("incremental_predicates")
      or config.get("merge_update_columns") or config.get("merge_exclude_columns")
      or config.get("on_schema_change") not in [none, "ignore", "fail"] %}
    {{ exceptions.raise_compiler_error("dbt-tarn appends or merges whole rows, and changes columns only with --full-refresh") }}
  {% endif %}
  {% set change %}
    {% if not is_incremental() %}
      {{ tarn__create_table_as(false, this, sql) }}
    {% elif strategy == "merge" and config.get("unique_key") %}
      merge into {{ this }} using ({{ sql }}
      ) as arrived using ({{ tarn_list(config.get("unique_key")) | join(", ") }})
      when matched then update by name when not matched then insert by name
    {% else %}
      insert into {{ this }} by name {{ sql }}
    {% endif %}
  {% endset %}
  {{ return(tarn_build("table", change)) }}
{% endmaterialization %}
