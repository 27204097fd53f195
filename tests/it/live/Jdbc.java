import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

/** Prints what the JDBC driver finds out about a daemon. */
public class Jdbc {
    static void print(ResultSet rows, String... columns) throws SQLException {
        var printed = new ArrayList<String>();
        while (rows.next()) {
            var cells = new ArrayList<String>();
            for (var column : columns) cells.add(rows.getString(column));
            printed.add(String.join(":", cells));
        }
        System.out.println(String.join(" ", printed));
    }

    public static void main(String[] arguments) throws SQLException {
        var url = "jdbc:postgresql://127.0.0.1:" + System.getenv("PGPORT") + "/results";
        var connection = DriverManager.getConnection(url, "reader", System.getenv("PGPASSWORD"));
        var meta = connection.getMetaData();
        System.out.println(meta.getDatabaseProductName() + " " + meta.getDatabaseMajorVersion());
        print(meta.getCatalogs(), "TABLE_CAT");
        print(meta.getSchemas(), "TABLE_SCHEM");
        print(meta.getTables(null, connection.getSchema(), "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE");
        print(meta.getColumns(null, "public", "item\\s", null), "COLUMN_NAME", "TYPE_NAME");
        print(meta.getPrimaryKeys(null, "public", "items"), "COLUMN_NAME");
        print(meta.getImportedKeys(null, "public", "items"), "FKCOLUMN_NAME");
        print(meta.getIndexInfo(null, "public", "items", false, true), "INDEX_NAME");
        meta.getTypeInfo();
        meta.getSQLKeywords();
        meta.getMaxColumnNameLength();
        meta.getFunctions(null, null, "%");
        meta.getTablePrivileges(null, "public", "items");
        connection.getTransactionIsolation();
        connection.isValid(0);

        // From the sixth time on, the driver names the statement and asks for binary values.
        var found = new TreeSet<String>();
        var lookUp = connection.prepareStatement("SELECT * FROM items WHERE id = ? AND price < ? AND day = ? AND seen > ?");
        for (int time = 0; time < 8; time++) {
            lookUp.setInt(1, 1);
            lookUp.setBigDecimal(2, new BigDecimal("-0.0001"));
            lookUp.setDate(3, java.sql.Date.valueOf("1969-12-31"));
            lookUp.setTimestamp(4, Timestamp.valueOf("2024-01-05 17:00:00"));
            var row = lookUp.executeQuery();
            row.next();
            row.getMetaData().getColumnTypeName(3);
            var seen = row.getTimestamp("seen").toInstant();
            found.add(row.getString("name") + " " + row.getBigDecimal("price") + " " + row.getDate("day") + " " + seen);
        }
        System.out.println(String.join("\n", found));

        connection.setAutoCommit(false);
        var statement = connection.createStatement();
        statement.setFetchSize(700);
        int count = 0;
        for (var rows = statement.executeQuery("SELECT n FROM numbers"); rows.next() && rows.getLong(1) == count; ) count++;
        System.out.println(count);
        try {
            statement.executeUpdate("UPDATE items SET id = 0");
        } catch (SQLException refusal) {
            System.out.println(refusal.getSQLState());
        }
    }
}
