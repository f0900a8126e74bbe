{% macro tarn__list_schemas(database) %}
  {{ return(run_query("select schema_name from duckdb_schemas() where database_name = " ~ adapter.literal(database.strip('"')))) }}
{% endmacro %}

{% macro tarn__get_columns_in_relation(relation) %}
  {{ return(adapter.get_columns_in_relation(relation)) }}
{% endmacro %}

{% macro tarn__get_binding_char() %}{{ return("?") }}{% endmacro %}

{% macro tarn__make_temp_relation(base_relation, suffix) %}
  {{ return(base_relation.incorporate(path={"identifier": base_relation.identifier ~ suffix, "schema": none, "database": none})) }}
{% endmacro %}

{# A materialisation has run the header already. #}
{% macro tarn__get_empty_subquery_sql(select_sql, select_sql_header=none) %}
  {{ default__get_empty_subquery_sql(select_sql) }}
{% endmacro %}

{% macro tarn_list(value) %}{{ return([value] if value and value is string else value or []) }}{% endmacro %}

{# A materialized view is renamed, granted and commented on as the table that it is. #}
{% macro tarn_kind(relation) %}{{ return("view" if relation.is_view else "table") }}{% endmacro %}

{% macro tarn_layout() %}
  {% set partitioning = config.get("partitioned_by") or config.get("partition_by") %}
  {% if partitioning is mapping %}
    {{ exceptions.raise_compiler_error("dbt-tarn takes partition_by as a list of columns and transforms, such as ['day(at)']") }}
  {% endif %}
  {% if partitioning %} partitioned by ({{ tarn_list(partitioning) | join(", ") }}) {% endif %}
  {% if config.get("sorted_by") %} sorted by ({{ tarn_list(config.get("sorted_by")) | join(", ") }}) {% endif %}
{% endmacro %}

{# Replacing a table is one commit, and keeps its history, grants and rules. #}
{% macro tarn__create_table_as(temporary, relation, sql) %}
  {% if config.get("materialized") == "snapshot" %} {{ config.get("sql_header") or "" }} {% endif %}
  {% if temporary %}
    create or replace temporary table {{ relation.include(database=false, schema=false) }} as {{ sql }}
  {% elif config.get("contract").enforced %}
    {{ get_assert_columns_equivalent(sql) }}
    begin;
    create or replace table {{ relation }} {{ get_table_columns_and_constraints() }} {{ tarn_layout() }};
    insert into {{ relation }} by name {{ get_select_subquery(sql) }};
    commit
  {% else %}
    create or replace table {{ relation }} {{ tarn_layout() }} as {{ sql }}
  {% endif %}
{% endmacro %}

{% macro tarn__create_view_as(relation, sql) %}
  {% if config.get("contract").enforced %} {{ get_assert_columns_equivalent(sql) }} {% endif %}
  create or replace view {{ relation }} as {{ sql }}
{% endmacro %}

{% macro tarn__rename_relation(from_relation, to_relation) %}
  {% do run_query("alter " ~ tarn_kind(from_relation) ~ " " ~ from_relation ~ " rename to " ~ adapter.quote(to_relation.identifier)) %}
{% endmacro %}

{% macro tarn__alter_column_type(relation, column_name, new_column_type) %}
  {% set old = adapter.get_columns_in_relation(relation) | selectattr("name", "equalto", column_name) | first %}
  {% call statement("alter_column_type") %}
    alter table {{ relation }} alter column {{ old.quoted }} type {{ new_column_type }}
    {% if not adapter.is_promotion(old.dtype, new_column_type) %} using cast({{ old.quoted }} as {{ new_column_type }}) {% endif %}
  {% endcall %}
{% endmacro %}

{# dbt's own macro sends COMMIT before a hook that is to run outside a transaction, and here none is open. #}
{% macro run_hooks(hooks, inside_transaction=true) %}
  {% for hook in hooks if hook.transaction == inside_transaction %}
    {% set hook_sql = render(hook.sql) | trim %}
    {% if hook_sql %} {% call statement() %} {{ hook_sql }} {% endcall %} {% endif %}
  {% endfor %}
{% endmacro %}
